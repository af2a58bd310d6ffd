package fasthttp

import (
	"bufio"
	"errors"
	"strings"
	"testing"

	"github.com/tinehttp/tine"
	"github.com/tinehttp/tine/tinetest"
)

func TestZeroValuesHaveTheQuirks(t *testing.T) {
	var ctx RequestCtx
	var cookie Cookie
	h := &ctx.Response.Header
	ctx.Request.SetRequestURI("http://a.test/b")
	h.Set("X-Id", "1")
	ctx.NotFound()
	ctx.Redirect("/c", StatusMultipleChoices)
	h.Set(HeaderSetCookie, "a=1")
	h.Set(HeaderSetCookie, "s=1; path=/x")
	cookie.SetKey("s")
	cookie.SetPartitioned(true)
	h.SetCookie(&cookie)
	got := strings.Join([]string{string(h.Peek("X-Id")), string(h.Peek(HeaderLocation)), string(h.Peek(HeaderSetCookie))}, "|")
	if got != "|http://a.test/c|a=1; s=; path=/; secure; Partitioned" || h.StatusCode() != StatusFound {
		t.Errorf("got %d %q", h.StatusCode(), got)
	}
	ctx.TimeoutError("late")
	if status := ctx.LastTimeoutErrorResponse().StatusCode(); status != StatusRequestTimeout {
		t.Errorf("a timeout has status %d", status)
	}
	if err := cookie.Parse(`s=a"b`); !errors.Is(err, ErrInvalidCookieValue) {
		t.Errorf("a stray quote: %v", err)
	}
}

func TestATineServerInTheSameProgramHasNoQuirks(t *testing.T) {
	resp, err := tinetest.Do(func(ctx *tine.RequestCtx) {
		ctx.Response.Reset()
		ctx.Response.Header.Set("X-Id", "1")
		ctx.NotFound()
		ctx.Redirect("/c", StatusFound)
	}, new(Request))
	if err != nil || string(resp.Header.Peek("X-Id")) != "1" || string(resp.Header.Peek(HeaderLocation)) != "/c" {
		t.Errorf("got %v, %v", resp, err)
	}
}

func TestAPathThatWasReadDoesNotCutUpTheNextHead(t *testing.T) {
	for name, replace := range map[string]func(from, to *RequestHeader){"Swap": (*RequestHeader).Swap, "CopyTo": (*RequestHeader).CopyTo} {
		var a, b Request
		for target, req := range map[string]*Request{"/a": &a, "/longer": &b} {
			if err := req.Read(bufio.NewReader(strings.NewReader("GET " + target + " HTTP/1.1\r\nHost: a.test\r\n\r\n"))); err != nil {
				t.Fatal(err)
			}
		}
		a.Path()
		replace(&b.Header, &a.Header)
		if got := string(a.URI().Path()); got != "/longer" {
			t.Errorf("%s: got %q", name, got)
		}
	}
}
