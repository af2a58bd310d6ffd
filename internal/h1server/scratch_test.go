package h1server_test

import (
	"context"
	"net"
	"testing"
	"time"

	"github.com/tinehttp/tine"
	"github.com/tinehttp/tine/internal/external"
	"github.com/tinehttp/tine/internal/h1server"
	"github.com/tinehttp/tine/internal/limit"
	st "github.com/tinehttp/tine/internal/servertest"
	"github.com/tinehttp/tine/internal/transport"
)

// alternating serves a connection's requests with two sessions in turn, as the event loop
// does when handlers block.
type alternating struct {
	*h1server.Server
	scratch [2]any
}

func (a *alternating) OnReadable(c *transport.Conn, _ *any) bool {
	return a.Server.OnReadable(c, &a.scratch[c.Requests%2])
}

func TestLiftedWriteDeadlineEndsWithItsRequestWhicheverSessionIsNext(t *testing.T) {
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
			c, served := serveAlternating(t, func(ctx *tine.RequestCtx) {
				if ctx.ConnRequestNum() == 2 {
					ctx.Response.Header.SetContentLength(0)
					lift(ctx)
				}
			})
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

// serveAlternating returns a client, and the result of serving its connection.
func serveAlternating(t *testing.T, handler tine.RequestHandler) (*st.Client, <-chan error) {
	server := &tine.Server{Handler: handler}
	svc := st.Must(external.Start(server))
	shared := new(transport.Shared)
	shared.Init()
	protocol := &h1server.Server{NewExchange: svc.NewExchange, Clock: &shared.Clock, Budget: svc.Budget, IdleTimeout: time.Hour}
	group := transport.NewGroup(transport.Config{
		Protocol:    &alternating{Server: protocol},
		Shared:      shared,
		Stats:       svc.Stats,
		HeadTimeout: time.Hour,
		MinRate:     limit.MinRate{Stall: time.Second},
	})
	near, far := net.Pipe()
	served := make(chan error, 1)
	go func() { served <- group.ServeConn(far) }()
	t.Cleanup(func() {
		near.Close()
		_ = server.Shutdown(context.Background()) // only its context can fail it
	})
	return st.NewClient(t, near), served
}
