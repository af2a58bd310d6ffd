package tine_test

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/tinehttp/tine"
)

func locationOf(target, uri string) string {
	var ctx tine.RequestCtx
	ctx.Request.Header.SetHost("shop.test")
	ctx.Request.SetRequestURI(target)
	ctx.Redirect(uri, tine.StatusFound)
	return string(ctx.Response.Header.Peek("Location"))
}

func TestRedirectNamesAHostOnlyIfAsked(t *testing.T) {
	for uri, want := range map[string]string{
		"/login?a=1#f": "/login?a=1#f", "c": "/a/c", "../c": "/c", "?r": "/a/b?r", "": "/a/b?q", "/x%2Fy//z": "/x%2Fy//z",
		"https://other.test/x": "https://other.test/x", "//other.test/x": "//other.test/x", "app:/done": "app:/done",
		"/.//other.test": "/other.test", "///other.test": "/other.test", `/\other.test`: "/%5Cother.test", "https:other.test": "/a/b?q",
	} {
		if got := locationOf("/a/b?q", uri); got != want {
			t.Errorf("%q leads to %q, want %q", uri, got, want)
		}
	}

	rng := rand.New(rand.NewPCG(1, 2))
	pieces := []string{"/", "/", ".", "..", `\`, "%2F", "other.test", "?", "#"}
	text := func() (text string) {
		for range rng.IntN(6) {
			text += pieces[rng.IntN(len(pieces))]
		}
		return text
	}
	for range 5000 {
		target, uri := "/"+text(), text()
		got := locationOf(target, uri)
		leaves := !strings.HasPrefix(got, "/") || strings.HasPrefix(got, "//") || strings.HasPrefix(got, `/\`)
		if leaves && !strings.HasPrefix(uri, "//") {
			t.Fatalf("from %q, %q leads to %q", target, uri, got)
		}
	}
}

func TestRedirectKeepsItsStatus(t *testing.T) {
	for status, want := range map[int]int{300: 300, 308: 308, 201: 201, 0: 302, 200: 302} {
		var ctx tine.RequestCtx
		ctx.Redirect("/", status)
		if got := ctx.Response.StatusCode(); got != want {
			t.Errorf("%d became %d", status, got)
		}
	}
}
