package h1server_test

import (
	"net"
	"testing"
	"time"

	"github.com/tinehttp/tine"
	st "github.com/tinehttp/tine/internal/servertest"
)

func TestLiftedWriteDeadlineEndsWithItsRequest(t *testing.T) {
	lifts := map[string]tine.RequestHandler{
		"SetWriteDeadline": func(ctx *tine.RequestCtx) { _ = ctx.SetWriteDeadline(time.Time{}) },
		"Conn": func(ctx *tine.RequestCtx) {
			conn := ctx.Conn()
			_ = ctx.Flush()
			_ = conn.SetWriteDeadline(time.Time{})
		},
	}
	for name, lift := range lifts {
		st.WithFakeTime(t, func(t *testing.T) {
			server := &tine.Server{Handler: func(ctx *tine.RequestCtx) {
				if ctx.ConnRequestNum() == 2 {
					ctx.Response.Header.SetContentLength(0)
					lift(ctx)
				}
			}, StallTimeout: time.Second}
			near, far := net.Pipe()
			defer near.Close()
			served := make(chan error, 1)
			go func() { served <- server.ServeConn(far) }()
			c := st.NewClient(t, near)
			for range 2 {
				c.Send(st.Get("/")).Expect(200, "")
				time.Sleep(time.Millisecond) // all three fall within one grain of the clock
			}
			c.Send(st.Get("/unread"))
			if err := st.Await(t, "the stall after "+name, served); !st.IsTimeout(err) {
				t.Errorf("after %s, the connection ended with %v", name, err)
			}
		})
	}
}
