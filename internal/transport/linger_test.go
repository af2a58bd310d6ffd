package transport_test

import (
	"testing"
	"time"

	"github.com/tinehttp/tine"
	st "github.com/tinehttp/tine/internal/servertest"
)

func TestLateInputDoesNotResetTheLastResponse(t *testing.T) {
	st.EachDriverParallel(t, func(t *testing.T, d st.Driver) {
		s := st.ServeFunc(t, d, func(ctx *tine.RequestCtx) {
			ctx.SetConnectionClose()
			ctx.Write(make([]byte, 1<<20))
		})
		asked := s.Dial().Send(st.Get("/", "Connection: close"))
		unasked := s.Dial().Send(st.Get("/"))
		time.Sleep(600 * time.Millisecond) // the responses lie in the kernel for longer than a brief linger
		asked.Send("\r\n").ExpectLast(200, string(make([]byte, 1<<20)))
		unasked.Send(st.Get("/next")).ExpectLast(200, string(make([]byte, 1<<20)))
	})
}

func TestStrayInputDoesNotDropASmallLastResponse(t *testing.T) {
	st.EachDriver(t, func(t *testing.T, d st.Driver) {
		g := st.NewGate()
		c := st.ServeFunc(t, d, g.Handler).Dial().Send(st.Get("/wait", "Connection: close"))
		st.Await(t, "the handler", g.Entered)
		c.Send("\r\n")
		g.Open()
		c.Expect(200, "/wait")
	})
}
