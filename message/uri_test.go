package message

import (
	"net/url"
	"path"
	"strings"
	"testing"
)

func TestReceivedTarget(t *testing.T) {
	for _, test := range []struct{ target, path, written string }{
		{"/", "/", "/"},
		{"/a%20b+c?x=1", "/a b+c", "/a%20b+c?x=1"},
		{"/a%2Fb%2Bc", "/a/b+c", "/a%2Fb%2Bc"},
		{"/%252e%252e/x", "/%2e%2e/x", "/%252e%252e/x"},
		{"/a/b/..%2f../%2e%2E/c/.", "/c/", "/c/"},
		{"/../../etc", "/etc", "/etc"},
		{"/a/..", "/", "/"},
		{"/.a/..b/...", "/.a/..b/...", "/.a/..b/..."},
		{"//other.test/a//b", "/other.test/a/b", "/other.test/a/b"},
		{"/go?to=http://other.test/x", "/go", "/go?to=http://other.test/x"},
		{"/http://other.test", "/http:/other.test", "/http:/other.test"},
		{`/\other.test/100%`, `/\other.test/100%`, "/%5Cother.test/100%25"},
		{"/x/../%0d%0a%3F?", "/\r\n?", "/%0d%0a%3F?"},
		{"/#a?b", "/", "/"},
		{"HTTP://TEST?q", "/", "/?q"},
	} {
		u := received(t, test.target).URI()
		wantText(t, test.target+" Host", u.Host(), "test")
		wantText(t, test.target+" Path", u.Path(), test.path)
		wantText(t, test.target+" RequestURI", u.RequestURI(), test.written)
	}
	var req Request
	loadRequestHead(&req, parseHead(t, "GET //other.test/ HTTP/1.0\r\n\r\n"), false)
	wantText(t, "host without a Host field", req.Host(), "")
}

func TestParseURI(t *testing.T) {
	var u URI
	must(t, u.Parse(nil, []byte("HTTPS://U%41:p%40+@X.test:8/a/b.html?q=1#f")))
	wantText(t, "parts", joined([][]byte{u.Scheme(), u.Username(), u.Password(), u.Host(), u.LastPathSegment(), u.QueryString(), u.Hash()}),
		"https|UA|p@+|x.test:8|b.html|q=1|f")
	must(t, u.Parse(u.Host(), u.RequestURI()))
	wantText(t, "parsed from itself", u.String(), "http://x.test:8/a/b.html?q=1")
	for text, full := range map[string]string{"//a/b": "http://a/b", "http://[::1]:8": "http://[::1]:8/", "http://é.test": "http://é.test/"} {
		must(t, u.Parse(nil, []byte(text)))
		wantText(t, text, u.String(), full)
	}
	for _, text := range []string{"/a\r\n", "http://a b/", "http://a:b/", "http://[::1/", "1x://a/", "://a", `http://a\@b/`} {
		wantErr(t, text, u.Parse(nil, []byte(text)), ErrInvalidURI)
		wantText(t, "after an error", u.String(), "://")
	}
}

func TestEditURI(t *testing.T) {
	var u, copied URI
	u.Update("http://a/b?x=%41")
	args := u.QueryArgs()
	wantText(t, "query that was only read", u.RequestURI(), "/b?x=%41")
	args.Add("y", "1 2")
	u.CopyTo(&copied)
	wantText(t, "edited query", copied.String(), "http://a/b?x=A&y=1+2")
	u.SetQueryString("z=\r\n#")
	wantText(t, "arguments follow", args.Peek("z"), "\r\n#")
	u.SetScheme("A\n")
	u.SetHost("B/@\n")
	u.SetPath("c//\n?")
	u.SetHash("\n")
	wantText(t, "escaped", u.String(), "a_://b%2F%40%0A/c/%0A%3F?z=%0D%0A%23#%0A")
	args.Reset()
	u.DisablePathNormalizing = true
	wantText(t, "not normalized", u.RequestURI(), "/c//%0A%3F")
}

func TestUpdate(t *testing.T) {
	const base = "http://a/b/c/d;p?q"
	for reference, result := range map[string]string{
		// RFC 3986 5.4
		"g:h": "g:h", "g": "http://a/b/c/g", "./g": "http://a/b/c/g", "g/": "http://a/b/c/g/", "/g": "http://a/g",
		"//g": "http://g/", "?y": "http://a/b/c/d;p?y", "#s": base + "#s", "g?y#s": "http://a/b/c/g?y#s", "": base,
		".": "http://a/b/c/", "..": "http://a/b/", "../..": "http://a/", "../../../g": "http://a/g", "/./g": "http://a/g",
		"g..": "http://a/b/c/g..", "g;x=1/../y": "http://a/b/c/y", "g?y/../x": "http://a/b/c/g?y/../x", "http:g": "http://a/b/c/g",

		"HTTPS://u@O/x/../y":  "https://o/y",
		"x?u=http://e":        "http://a/b/c/x?u=http://e",
		"app.test:/done?c=1":  "app.test:/done?c=1",
		"/a%2Fb é?c d":        "http://a/a%2Fb%20%C3%A9?c%20d",
		"/n?a\r\nX-Injected:": "http://a/n?a%0D%0AX-Injected:",

		// A browser would leave the host for these.
		`/\e`: "http://a/%5Ce", "/\t/e": "http://a/%09/e", "///e": "://", "https:e": "://", "https:/e": "://", "https:///e": "://",
	} {
		var u URI
		must(t, u.Parse(nil, []byte(base)))
		u.Update(reference)
		wantText(t, reference, u.String(), result)
	}
	var u URI
	wantErr(t, "control", u.UpdateBytesErr([]byte("?\n")), ErrInvalidURI)
	wantErr(t, "space in the host", u.UpdateBytesErr([]byte("//a b")), ErrInvalidURI)
	wantErr(t, "host", u.UpdateBytesErr([]byte("//a:b")), ErrInvalidURI)
	u.DisablePathNormalizing = true
	u.Update("https://a/web/./https://b")
	wantText(t, "not normalized", u.String(), "https://a/web/https://b")
}

func TestPathProperties(t *testing.T) {
	rng := seeded()
	for range 10000 {
		original := "/" + randomText(rng, 10, "/", "/", ".", "..", "a", "%2e", "%2F", "%25", "+", "%20", `\`)
		var u, back URI
		must(t, u.Parse([]byte("h"), []byte(original)))
		decoded, err := url.PathUnescape(original)
		must(t, err)
		if got := string(u.Path()); got != "/" {
			wantText(t, original, strings.TrimSuffix(got, "/"), path.Clean(decoded))
		} else {
			wantText(t, original, got, path.Clean(decoded))
		}
		must(t, back.Parse(nil, u.RequestURI()))
		wantText(t, original+" written and parsed", back.Path(), string(u.Path()))
		wantText(t, original+" as a host", back.Host(), "")
	}
}

func TestAnEmptyFragmentIsKept(t *testing.T) {
	var u, copied URI
	must(t, u.Parse(nil, []byte("http://a/b#")))
	u.CopyTo(&copied)
	wantText(t, "parsed and copied", copied.String(), "http://a/b#")
	u.Update("c")
	wantText(t, "a reference without one", u.String(), "http://a/c")
	u.Update("d#")
	wantText(t, "a reference with one", u.String(), "http://a/d#")
	u.SetHash("")
	wantText(t, "removed", u.String(), "http://a/d")
}
