package message

import (
	"bytes"
	"io"
	"testing"
)

func TestCookieSettersChangeOnlyWhatTheyName(t *testing.T) {
	var c Cookie
	c.SetKey("a")
	c.SetPath("/shop")
	c.SetPartitioned(true)
	c.SetSameSite(CookieSameSiteNoneMode)
	c.SetExpire(CookieExpireDelete)
	c.SetMaxAge(5)
	wantText(t, "all", c.String(), "a=; max-age=5; expires=Tue, 10 Nov 2009 23:00:00 GMT; path=/shop; secure; SameSite=None; Partitioned")
	c.SetPath("")
	c.SetPartitioned(false)
	c.SetSameSite(CookieSameSiteDisabled)
	c.SetExpire(CookieExpireUnlimited)
	c.SetMaxAge(0)
	wantText(t, "all undone", c.String(), "a=")
	c.SetSecure(false)
	c.SetSameSite(CookieSameSiteNoneMode)
	want(t, "Secure after SetSecure(false)", c.Secure(), false)
}

func TestCookiesDifferByNameDomainAndPath(t *testing.T) {
	var h ResponseHeader
	var c Cookie
	for _, text := range []string{"s=1; path=/a", "s=2; path=/b", "s=3; domain=a.test; path=/a", "s=4; domain=.A.test; path=/a", "s=5; path=/b"} {
		must(t, c.Parse(text))
		h.SetCookie(&c)
	}
	wantText(t, "fields", joined(h.PeekAll(HeaderSetCookie)), "s=1; path=/a|s=5; path=/b|s=4; domain=.A.test; path=/a")
	c.SetValue("")
	want(t, "found", h.Cookie(&c), true)
	wantText(t, "the one on /b", c.Value(), "5")

	h.DelAllCookies()
	h.DelClientCookie("__Host-s")
	wantText(t, "deletion", h.Peek(HeaderSetCookie), "__Host-s=; expires=Tue, 10 Nov 2009 23:00:00 GMT; path=/; secure")
}

func TestHeaderSettersChangeOnlyWhatTheyName(t *testing.T) {
	var resp Response
	must(t, resp.Read(reader("HTTP/1.1 200 Fine\r\nConnection: x-hop, close\r\nContent-Length: 0\r\n\r\n")))
	resp.Header.ResetConnectionClose()
	resp.Header.Add(HeaderConnection, "upgrade")
	wantText(t, "Connection", resp.Header.Peek(HeaderConnection), "x-hop, upgrade")
	resp.SetStatusCode(StatusNotFound)
	wantText(t, "the reason of another code", resp.Header.StatusMessage(), "")
}

func TestURIFollowsTheHeaderWhetherOrNotItWasRead(t *testing.T) {
	for _, test := range []struct {
		sent   string
		change func(*Request)
		want   string
	}{
		{"/a?q", func(r *Request) { r.Header.SetRequestURI("/b") }, "http://test/b"},
		{"/a?q", func(r *Request) { r.Header.Set("host", "backend") }, "http://backend/a?q"},
		{"/a?q", func(r *Request) { r.SetRequestURI("//b/c") }, "http://test/b/c"},
		{"/a", func(r *Request) { r.SetHost("backend"); r.URI().SetScheme("https"); r.SetRequestURI("/b") }, "https://backend/b"},
		{"/a", func(r *Request) { r.SetHost("backend"); r.Header.SetHost("public") }, "http://backend/a"},
		{"/a", func(r *Request) { r.SetRequestURI("https://backend/b"); r.Header.SetHost("public") }, "https://backend/b"},
		{"http://other/a", func(r *Request) { r.SetRequestURI("/a"); r.Header.SetHost("backend") }, "http://backend/a"},
		{"http://other/a", func(r *Request) { r.Header.SetHost("backend"); r.Header.SetRequestURI("/a") }, "http://backend/a"},
		{"/a", func(r *Request) { received(t, "/b").Header.CopyTo(&r.Header) }, "http://test/b"},
	} {
		for _, read := range []func(*Request){func(*Request) {}, func(r *Request) { r.Path() }, func(r *Request) { r.URI().QueryArgs() }} {
			req := received(t, test.sent)
			read(req)
			test.change(req)
			wantText(t, test.sent, req.URI().String(), test.want)
		}
	}

	var req Request
	req.SetRequestURI("//admin")
	wantText(t, "a path without a host", req.Path(), "/admin")
	req.SetRequestURI("https://user@a.test/x#f")
	req.SetRequestURI("/y")
	wantText(t, "a path after a URL", req.URI().String(), "https://a.test/y")
	former := req.Host()
	req.Header.SetHost("b.test")
	wantText(t, "a host that was borrowed", former, "a.test")
	wantText(t, "the former host's user", req.URI().Username(), "")
}

func TestAStrippedPathIsNotDecodedTwice(t *testing.T) {
	req := received(t, "/public/%252e%252e/admin")
	req.URI().SetPathBytes(bytes.TrimPrefix(req.Path(), []byte("/public")))
	wantText(t, "Path", req.Path(), "/%2e%2e/admin")
	wantText(t, "Target", req.Target(), "/%252e%252e/admin")
}

func TestALoopThatDeletesMissesNothing(t *testing.T) {
	req := received(t, "/?x1=1&x2=2&a=3&x1=4&x3=5&b=6", "X1: 1", "X2: 2", "A: 3", "X1: 4", "X3: 5")
	args := req.URI().QueryArgs()
	seen := ""
	for key := range args.All() {
		seen += string(key)
		if key[0] == 'x' {
			args.DelBytes(key)
		}
	}
	wantText(t, "arguments seen", seen, "x1x2ax3b")
	for name := range req.Header.All() {
		if name[0] == 'X' {
			req.Header.DelBytes(name)
		}
	}
	wantText(t, "fields left", listed(req.Header.All()), "Host=test|A=3")

	var h ResponseHeader
	for _, name := range []string{"a", "b", "c"} {
		h.Add(HeaderSetCookie, name+"=1")
		req.SetUserValue(name, 1)
	}
	for name := range h.Cookies() {
		h.DelCookieBytes(name)
	}
	wantText(t, "cookies left", listed(h.Cookies()), "")
	req.VisitUserValuesAll(func(key, _ any) { req.RemoveUserValue(key) })
	want(t, "user values left", hasUserValues(req), false)
}

func TestACopyDoesNotTurnAStreamIntoAnEmptyBody(t *testing.T) {
	var req, reqCopy Request
	var resp, respCopy Response
	req.SetRequestURI("http://test/")
	req.SetBodyStream(streamOf("body"), 4)
	resp.SetBodyStream(streamOf("body"), 4)
	req.CopyTo(&reqCopy)
	resp.CopyTo(&respCopy)
	for _, copied := range []io.WriterTo{&reqCopy, &respCopy} {
		_, err := copied.WriteTo(io.Discard)
		wantErr(t, "Write", err, errStreamNotCopied)
	}
	resp.CopyTo(&respCopy)
	respCopy.SetBodyString("other")
	wantText(t, "with a body of its own", respCopy.Body(), "other")
}
