package message

import (
	"testing"
	"time"
)

func TestRequestCookies(t *testing.T) {
	h := &received(t, "/", `Cookie: SID=no; xsid=no;sid2=no; prefs={"a": [1, 2]}; flag; empty=;; q = "v" `, "cookie: sid=YQ+/%20==; sid=2").Header
	for name, value := range map[string]string{"sid": "YQ+/%20==", "prefs": `{"a": [1, 2]}`, "q": "v", "": "flag", "flag": "", "empty": ""} {
		wantText(t, "cookie "+name, h.Cookie(name), value)
	}
	held := h.Cookie("sid")
	h.DelCookie("prefs")
	h.SetCookie("SID", "yes")
	h.SetCookie("q", "a;b")
	h.SetCookie("new", "1")
	h.Add("Cookie", "last=1")
	wantText(t, "Cookies", listed(h.Cookies()), "SID=yes|xsid=no|sid2=no|=flag|empty=|q=a b|sid=YQ+/%20==|sid=2|new=1|last=1")
	wantText(t, "a value borrowed before", held, "YQ+/%20==")
	want(t, "Cookie fields", len(h.PeekAll("Cookie")), 1)
	h.DelAllCookies()
	wantText(t, "after DelAllCookies", listed(h.Cookies()), "")
}

func TestCookiesMayChangeInTheirLoop(t *testing.T) {
	var h RequestHeader
	h.Set("Cookie", "a=111; b=222; c=333")
	for name, value := range h.Cookies() {
		if string(name) == "b" {
			h.DelCookieBytes(name)
		} else {
			h.SetCookieBytesKV(name, value[:1])
		}
	}
	wantText(t, "Cookie", h.Peek("Cookie"), "a=1; c=3")
}

func TestResponseCookies(t *testing.T) {
	var h ResponseHeader
	var c Cookie
	h.Add("Set-Cookie", "a=1; path=/x")
	h.Add("Set-Cookie", "a=2; path=/y")
	h.Add("Set-Cookie", "b=1")
	c.SetKey("a")
	want(t, "found", h.Cookie(&c), true)
	c.SetValue("longer")
	h.SetCookie(&c)
	wantText(t, "Cookies", listed(h.Cookies()), "a=a=longer; path=/x|a=a=2; path=/y|b=b=1")
	h.DelClientCookie("a")
	wantText(t, "PeekAll", joined(h.PeekAll("Set-Cookie")), "a=longer; path=/x|a=2; path=/y|b=1|a=; expires=Tue, 10 Nov 2009 23:00:00 GMT")
	wantText(t, "Peek", h.Peek("Set-Cookie"), "a=longer; path=/x")
	h.DelCookie("a")
	want(t, "found after DelCookie", h.Cookie(&c), false)
}

func TestParseCookie(t *testing.T) {
	for text, written := range map[string]string{
		"a=1; Expires=Wed, 02-Jan-2030 03:04:05 GMT; PATH=/x":  "a=1; expires=Wed, 02 Jan 2030 03:04:05 GMT; path=/x",
		"a=1;EXPIRES = Wed, 02 Jan 2030 03:04:05 GMT;httponly": "a=1; expires=Wed, 02 Jan 2030 03:04:05 GMT; HttpOnly",
		` a = "b c" ; max-age=0; samesite=LAX; SECURE=1`:       `a="b c"; max-age=0; secure; SameSite=Lax`,
		"a=1; Expires=never; Max-Age=x; x=y; Domain=a.test":    "a=1; domain=a.test",
		"a=1; Path=/\x00; SameSite; SameSite=odd; partitioned": "a=1; SameSite; Partitioned",
		`a=1; Max-Age=5; Max-Age=+6; Max-Age="7"; Max-Age=-`:   "a=1; max-age=5",
		"a=1; Max-Age=99999999999999999999x":                   "a=1",
		"a=1; Max-Age=-99999999999999999999":                   "a=1; max-age=0",
		"a=1; Domain=a.test; Domain=":                          "a=1; domain=a.test",
		"flag":                                                 "flag",
		"=a=b":                                                 "=a=b",
	} {
		var c Cookie
		must(t, c.Parse(text))
		wantText(t, text, c.String(), written)
		must(t, c.ParseBytes(c.Cookie()))
		wantText(t, "parsed from itself", c.String(), written)
	}
	var c Cookie
	wantErr(t, "empty", c.Parse(""), ErrNoCookies)
	wantErr(t, "control", c.Parse("a=\r\nb"), ErrInvalidCookieValue)
}

func TestCookieRoundTrip(t *testing.T) {
	rng := seeded()
	for range 1000 {
		var c, back Cookie
		c.SetKey("k" + randomText(rng, 4, "a", "=", ";", "\n"))
		c.SetValue(randomText(rng, 4, "v", "=", "%", ",", "é", "a;b"))
		c.SetDomain(randomText(rng, 2, "a.test"))
		c.SetPath(randomText(rng, 3, "/", "%20", "a"))
		c.SetExpire(time.Unix(rng.Int64N(1<<32), 0))
		c.SetMaxAge(rng.IntN(3) - 1)
		c.SetHTTPOnly(rng.IntN(2) == 0)
		c.SetSameSite(CookieSameSite(rng.IntN(5)))
		c.SetPartitioned(rng.IntN(4) == 0)
		must(t, back.Parse(c.String()))
		var copied Cookie
		copied.CopyTo(&back)
		wantText(t, "cookie", copied.String(), c.String())
		if c.Partitioned() || c.SameSite() == CookieSameSiteNoneMode {
			want(t, "Secure", back.Secure(), true)
		}
	}
}

func TestParseHTTPDate(t *testing.T) {
	for _, text := range []string{
		"Sun, 06 Nov 1994 08:49:37 GMT", "Sunday, 06-Nov-94 08:49:37 GMT", "Sun Nov  6 08:49:37 1994",
		"Sun, 06-Nov-1994 08:49:37 GMT", " sun, 6 NOV 1994 08:49:37 gmt ", "Sun, 06 Nov 1994 08:49:37 UTC",
	} {
		date, err := ParseHTTPDate([]byte(text))
		must(t, err)
		want(t, text, date.Unix(), 784111777)
	}
	for _, text := range []string{"", "0", "Sun, 06 Nov 1994 08:49:37 PST", "Sun, 31 Nov 1994 08:49:37 GMT"} {
		_, err := ParseHTTPDate([]byte(text))
		wantErr(t, text, err, errDate)
	}
}

func TestRequestCookiesAgreeWithModel(t *testing.T) {
	rng := seeded()
	var h RequestHeader
	model := map[string]string{}
	for range 5000 {
		name := "a" + randomText(rng, 2, "a", "b")
		value := randomText(rng, 3, "a", "b", "=")
		if rng.IntN(3) == 0 {
			h.DelCookie(name)
			delete(model, name)
		} else {
			h.SetCookie(name, value)
			model[name] = value
		}
		count := 0
		for name, value := range h.Cookies() {
			count++
			wantText(t, "listed", value, model[string(name)])
			wantText(t, "looked up", h.CookieBytes(name), model[string(name)])
		}
		want(t, "cookies", count, len(model))
	}
}

func TestCookieDates(t *testing.T) {
	const usual, ignored = "1994-11-06 08:49:37", "0001-01-01 00:00:00"
	for text, date := range map[string]string{
		"Sun, 06 Nov 1994 08:49:37 GMT": usual, "Sunday, 06-Nov-94 08:49:37 GMT": usual, "Sun Nov  6 08:49:37 1994": usual,
		"6 november 1994 8:49:37": usual, "Sun Nov 06 1994 08:49:37 GMT+0000 (UTC)": usual, "1994/Nov/6th,08:49:37Z": usual,
		"Sun, 06 Nov 1994 08:49:37 PST": usual, "Sun,06 Nov 1994 08:49:37 09:00:00 Dec 2001": usual,
		"Tue, 01-Jan-69 00:00:00 GMT": "2069-01-01 00:00:00", "Thu, 01-Jan-70 00:00:00 GMT": "1970-01-01 00:00:00",
		"Mon, 01 Jan 0001 00:00:00 GMT": "2001-01-01 00:00:00",

		"": ignored, "0": ignored, "06 Nov 1994": ignored, "Nov 1994 08:49:37": ignored, "06 1994 08:49:37": ignored,
		"06 Nov 08:49:37": ignored, "31 Nov 1994 08:49:37": ignored, "00 Nov 1994 08:49:37": ignored,
		"06 Nov 1600 08:49:37": ignored, "06 Nov 19940 08:49:37": ignored, "06 Nov 1994 24:00:00": ignored,
		"06 Nov 1994 08:60:00": ignored, "06 Nov 1994 08:49:60": ignored, "06 Nov 1994 08:49:370": ignored,
	} {
		var c Cookie
		must(t, c.Parse("a=1; Expires="+text))
		wantText(t, text, c.Expire().Format(time.DateTime), date)
	}
	for year, written := range map[int]string{1600: "Mon, 01 Jan 1601 00:00:00 GMT", 10000: "Fri, 31 Dec 9999 23:59:59 GMT"} {
		var c Cookie
		c.SetKey("a")
		c.SetExpire(time.Date(year, time.June, 1, 0, 0, 0, 0, time.UTC))
		wantText(t, "out of range", c.String(), "a=; expires="+written)
	}
}
