package fasthttp_test

import (
	"testing"

	"github.com/valyala/fasthttp"
)

func TestLoopsAllocateNothing(t *testing.T) {
	skipIfInstrumented(t)
	req := new(fasthttp.Request)
	resp := new(fasthttp.Response)
	req.SetRequestURI("/?a=1")
	req.Header.Set("Cookie", "a=1")
	req.Header.Set("Trailer", "X-A")
	resp.Header.Set("Set-Cookie", "a=1")
	resp.Header.Set("Trailer", "X-A")
	allocations := testing.AllocsPerRun(10, func() {
		turns := 0
		for range req.Header.All() {
			turns++
		}
		for range req.Header.AllInOrder() {
			turns++
		}
		for range req.Header.Cookies() {
			turns++
		}
		for range req.Header.Trailers() {
			turns++
		}
		for range req.URI().QueryArgs().All() {
			turns++
		}
		for range resp.Header.All() {
			turns++
		}
		for range resp.Header.Cookies() {
			turns++
		}
		for range resp.Header.Trailers() {
			turns++
		}
		if turns != 12 {
			t.Errorf("%d turns", turns)
		}
	})
	if allocations != 0 {
		t.Errorf("%v allocations", allocations)
	}
}
