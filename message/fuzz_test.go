package message

import (
	"maps"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"
	"testing"
	"time"
)

func FuzzURI(f *testing.F) {
	for _, text := range []string{
		"http://u:p%40@Example.com:80/a/../b//c/.?q=1#h", "https://[::1]/%2e%2E/%2f%25zz", "//host/a", "/a b?c d#e f", "a/./b/..", "*", "http://é/é",
	} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var u, again URI
		if u.Parse(nil, []byte(text)) != nil {
			return
		}
		got := string(u.Path())
		if clean := path.Clean("/" + got); got != clean && (got != clean+"/" || clean == "/") {
			t.Fatalf("the path of %q is %q", text, got)
		}
		if theirs, err := url.Parse(text); err == nil && theirs.Host != "" && !strings.Contains(text, "%") {
			if !equalFold(string(u.Host()), theirs.Host) || path.Clean(got) != path.Clean("/"+theirs.Path) || string(u.QueryString()) != theirs.RawQuery {
				t.Fatalf("%q is %q, and for net/url %q", text, u.FullURI(), theirs)
			}
		}

		// Whoever is sent the URI must see the host and the path that a handler has checked.
		full := u.String()
		if hasControl(full) || strings.Contains(full, " ") {
			t.Fatalf("%q is written as %q", text, full)
		}
		must(t, again.Parse(nil, []byte(full)))
		wantText(t, "host of "+full, again.Host(), string(u.Host()))
		wantText(t, "path of "+full, again.Path(), got)
		wantText(t, "arguments of "+full, again.QueryArgs().String(), u.QueryArgs().String())
		if target := string(u.RequestURI()); target != "*" && len(target) < 1<<10 {
			wantText(t, "path as received", received(t, target).Path(), got)
		}
	})
}

func FuzzArgs(f *testing.F) {
	for _, text := range []string{"a=1&b=%20+x&a=2", "a&=&&b=&=c", "a=%zz%4&%3D=%26", "a==b;c=d"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		valuesOf := func(text string) (url.Values, string) {
			var args Args
			args.Parse(text)
			values := url.Values{}
			for key, value := range args.All() {
				values.Add(string(key), string(value))
			}
			for key := range values {
				wantText(t, "first value of "+key, args.Peek(key), values.Get(key))
			}
			return values, args.String()
		}
		ours, encoded := valuesOf(text)
		if again, _ := valuesOf(encoded); !maps.EqualFunc(ours, again, slices.Equal) {
			t.Fatalf("%q is %q, but encoded as %q it is %q", text, ours, encoded, again)
		}
		theirs, err := url.ParseQuery(text)
		delete(theirs, "") // it keeps a lone "="
		delete(ours, "")
		if err == nil && !maps.EqualFunc(ours, theirs, slices.Equal) {
			t.Fatalf("%q is %q, and for net/url %q", text, ours, theirs)
		}
	})
}

// Looking a cookie up, listing them and deleting one are separate code, which must agree.
func FuzzRequestCookies(f *testing.F) {
	f.Add(`ab=a; a="1"; a=2;b;; c = 3 `, "a")
	f.Add("=x; y; z=", "")
	f.Fuzz(func(t *testing.T, list, name string) {
		var h RequestHeader
		h.Set(HeaderCookie, list)
		var values, others []string
		for key, value := range h.Cookies() {
			if string(key) == name {
				values = append(values, string(value))
			} else {
				others = append(others, string(key)+"="+string(value))
			}
		}
		if name != "" { // a lone "=" is found, but not listed
			wantText(t, "cookie", h.Cookie(name), append(values, "")[0])
		}
		h.DelCookie(name)
		var left []string
		for key, value := range h.Cookies() {
			left = append(left, string(key)+"="+string(value))
		}
		if !slices.Equal(left, others) {
			t.Fatalf("%q without %q is %q, want %q", list, name, left, others)
		}
	})
}

func FuzzSetCookie(f *testing.F) {
	f.Add(" ")
	f.Add(`a="1"; Expires=Wed, 02-Jan-2030 03:04:05 GMT; PATH=/x; domain=a.b; Secure; HttpOnly; SameSite=lax; Partitioned`)
	f.Add("a=b=c;Max-Age=-0;max-age=99999999999999999999; path; x=\r\nSet-Cookie: b")
	f.Add("")
	f.Add("nameless; expires=Sunday, 06-Nov-94 08:49:37 GMT")
	f.Fuzz(func(t *testing.T, text string) {
		var c, again Cookie
		if c.Parse(text) == nil && c.String() != "" {
			must(t, again.Parse(c.String()))
			c.expire = c.expire.Truncate(time.Second)
			if c.maxAge != 0 {
				c.expire = again.expire // it is not written
			}
			if string(again.key) != string(c.key) || again.cookieFlags != c.cookieFlags {
				t.Fatalf("%q is written as %q, and then as %q", text, &c, &again)
			}
		}

		// As any part of a cookie, the text starts no attribute and no line.
		c.Reset()
		c.SetKey(text)
		c.SetValue(text)
		c.SetDomain("d" + text)
		c.SetPath(text)
		attributes := 2
		if len(c.Path()) == 0 { // a blank path is not written
			attributes = 1
		}
		if line := c.String(); strings.Count(line, ";") != attributes || hasControl(line) {
			t.Fatalf("%q is written as %q", text, line)
		}
	})
}

func FuzzDates(f *testing.F) {
	for _, seed := range []string{"Sun, 06 Nov 1994 08:49:37 GMT", "Sunday, 06-Nov-69 23:59:60 GMT", "Sun Nov  6 08:49:37 1994", "6 nov 94 8:4:3"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		date, err := ParseHTTPDate([]byte(text))
		if theirs, theirErr := time.Parse(http.TimeFormat, text); theirErr == nil && (err != nil || !date.Equal(theirs)) {
			t.Errorf("got %v, %v; net/http's format gives %v", date, err, theirs)
		}
		if err == nil && date.Year() > 0 {
			if again, err := ParseHTTPDate(AppendHTTPDate(nil, date)); err != nil || again.Unix() != date.Unix() {
				t.Errorf("%v comes back as %v, %v", date, again, err)
			}
		}
		if date, ok := parseCookieDate(text); ok {
			if again, _ := parseCookieDate(string(appendCookieDate(nil, date))); !again.Equal(date) {
				t.Errorf("in a cookie, %v comes back as %v", date, again)
			}
		}
	})
}
