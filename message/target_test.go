package message

import (
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/tinehttp/tine/internal/fields"
)

func TestTarget(t *testing.T) {
	for sent, want := range map[string]string{
		"/a%2Fb%41|é?x=%41&y;z": "/a%2Fb%41|é?x=%41&y;z",
		"/a/../b%2Fc//d%3B?":    "/b%2Fc/d%3B?",
		"/a%2Fb/../c":           "/a/c",
		"/%2Fa%2F%2Fb":          "/a/b",
		`/a/..\b%`:              "/a/..%5Cb%25",
		"/a#/../b":              "/a",
		"http://test/a/./b?q":   "/a/b?q",
	} {
		req := received(t, sent)
		wantText(t, sent, req.Target(), want)
		var copied, withURI Request
		req.CopyTo(&copied)
		withURI.SetURI(req.URI())
		if !cameFromPeer(&copied) || !cameFromPeer(&withURI) {
			t.Errorf("%s: a copy does not count as received", sent)
		}
	}

	req := received(t, "/v1/a%2Fb?tenant=7&q=1")
	req.URI().QueryArgs().Del("tenant")
	wantText(t, "changed query", req.Target(), "/v1/a%2Fb?q=1")
	req.URI().SetPath("/orders")
	wantText(t, "changed path", req.Target(), "/orders?q=1")
	req.SetRequestURI("http://backend/x/../y")
	wantText(t, "changed target", req.Target(), "/y")

	for line, want := range map[string]string{"OPTIONS *": "*", "CONNECT test:443": "test:443"} {
		var req Request
		loadRequestHead(&req, parseHead(t, line+" HTTP/1.1\r\nHost: test:443\r\n\r\n"), false)
		wantText(t, line, req.Target(), want)
	}
}

func TestTargetDecodesToPath(t *testing.T) {
	rng := seeded()
	for range 10000 {
		sent := "/" + randomText(rng, 10, "/", "/", ".", "..", "a", "%2e", "%2F", "%2f", "%25", "%", "2", "F", `\`)
		req := received(t, sent)
		target := string(req.Target())
		decoded, err := url.PathUnescape(target)
		must(t, err)
		wantText(t, sent, req.Path(), decoded)

		hides := slices.ContainsFunc(strings.Split(sent, "/"), func(segment string) bool {
			parts := strings.Split(string(unescape([]byte(segment), '+')), "/")
			return segment != "." && segment != ".." && (slices.Contains(parts, ".") || slices.Contains(parts, ".."))
		})
		if fields.HidesDotSegment([]byte(sent)) != hides {
			t.Fatalf("HidesDotSegment(%q) is %v", sent, !hides)
		}
	}
}
