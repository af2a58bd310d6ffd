package limit_test

import (
	"testing"

	"github.com/tinehttp/tine"
	st "github.com/tinehttp/tine/internal/servertest"
)

func TestHandlerLimit(t *testing.T) {
	st.EachDriver(t, func(t *testing.T, d st.Driver) {
		g := st.NewGate()
		s := st.Serve(t, d, &tine.Server{Handler: g.Handler, MaxConcurrentHandlers: 2})
		s.Dial().Send(st.Head("POST", "/", "Content-Length: 1")) // slow, but in no handler
		first := s.Dial().Send(st.Get("/wait"))
		second := s.Dial().Send(st.Get("/wait"))
		c := s.Dial()
		st.Await(t, "a handler", g.Entered)
		st.Await(t, "a handler", g.Entered)
		for range 10 {
			if c.Send(st.Get("/")).Expect(503, "too many requests are in progress\n").Header.Get("Retry-After") == "" {
				t.Error("no Retry-After")
			}
		}
		g.Open()
		first.Expect(200, "/wait")
		second.Expect(200, "/wait")
		first.Send(st.Get("/again")).Expect(200, "/again")
		c.Send(st.Get("/")).Expect(200, "/")
		if lines := s.Log.Take(); len(lines) != 1 {
			t.Errorf("logged %q, want one line", lines)
		}
	})
}

func TestLimitOnHandlersFavoursThoseWhoHoldFew(t *testing.T) {
	t.Parallel()
	const most = 32
	g := st.NewGate()
	defer g.Open()
	s := st.ServeOverloaded(t, st.Loop, &tine.Server{MaxConcurrentHandlers: most, Handler: g.Handler})
	greedy := s.DialHTTP2()
	for range most {
		greedy.Get("/wait")
		st.Await(t, "a handler", g.Entered)
	}
	greedy.Expect(greedy.Get("/"), 503, "too many requests")
	s.Dial().Send(st.Get("/")).Expect(200, "/")

	for range most / 16 { // all that the same address can add
		s.Dial().Send(st.Get("/wait"))
		st.Await(t, "a handler", g.Entered)
	}
	s.Dial().Send(st.Get("/")).Expect(503, "too many requests are in progress\n")
	s.From(2).Dial().Send(st.Get("/")).Expect(200, "/")

	for host := range byte(most / 16) {
		s.From(3 + host).Dial().Send(st.Get("/wait"))
		st.Await(t, "a handler", g.Entered)
	}
	s.From(2).Dial().Send(st.Get("/")).Expect(503, "too many requests are in progress\n")
}

func TestStalledClientLosesItsHandler(t *testing.T) {
	st.EachDriverParallel(t, func(t *testing.T, d st.Driver) {
		entered := make(chan struct{}, 4)
		s := st.ServeOverloaded(t, d, &tine.Server{MaxConcurrentHandlers: 4, StreamRequestBody: true, Handler: func(ctx *tine.RequestCtx) {
			if ctx.IsPost() {
				entered <- struct{}{}
			}
			st.Echo(ctx)
		}})
		for range 4 {
			s.Dial().Send(st.Head("POST", "/", "Content-Length: 1"))
			st.Await(t, "a handler", entered)
		}
		c := s.Dial()
		st.Eventually(t, "a request is served", func() bool { return c.Send(st.Get("/")).Receive().StatusCode == tine.StatusOK })
	})
}
