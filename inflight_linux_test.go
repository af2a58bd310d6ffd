package tine_test

import (
	"testing"

	"github.com/tinehttp/tine"
)

func TestLimitOnHandlersFavoursThoseWhoHoldFew(t *testing.T) {
	t.Parallel()
	const most = 32
	g := newGate()
	defer g.open()
	s := serveOverloaded(t, onLoop, &tine.Server{MaxConcurrentHandlers: most, Handler: g.handler})
	greedy := s.dialHTTP2()
	for range most {
		greedy.get("/wait")
		await(t, "a handler", g.entered)
	}
	greedy.expect(greedy.get("/"), 503, "too many requests")
	s.dial().send(get("/")).expect(200, "/")

	for range most / 16 { // all that the same address can add
		s.dial().send(get("/wait"))
		await(t, "a handler", g.entered)
	}
	s.dial().send(get("/")).expect(503, "too many requests are in progress\n")
	s.from(2).dial().send(get("/")).expect(200, "/")

	for host := range byte(most / 16) {
		s.from(3 + host).dial().send(get("/wait"))
		await(t, "a handler", g.entered)
	}
	s.from(2).dial().send(get("/")).expect(503, "too many requests are in progress\n")
}

func TestStalledClientLosesItsHandler(t *testing.T) {
	onEachDriverAtOnce(t, func(t *testing.T, d driver) {
		entered := make(chan struct{}, 4)
		s := serveOverloaded(t, d, &tine.Server{MaxConcurrentHandlers: 4, StreamRequestBody: true, Handler: func(ctx *tine.RequestCtx) {
			if ctx.IsPost() {
				entered <- struct{}{}
			}
			echo(ctx)
		}})
		for range 4 {
			s.dial().send(head("POST", "/", "Content-Length: 1"))
			await(t, "a handler", entered)
		}
		c := s.dial()
		eventually(t, "a request is served", func() bool { return c.send(get("/")).receive().StatusCode == tine.StatusOK })
	})
}
