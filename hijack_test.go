package tine_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"testing"
	"time"

	"github.com/tinehttp/tine"
)

func TestHijackNowOutlivesTheHandler(t *testing.T) {
	onEachDriver(t, func(t *testing.T, d driver) {
		s := serveFunc(t, d, func(ctx *tine.RequestCtx) {
			ended := ctx.Context().Done()
			ctx.WriteString("never sent")
			conn := must(ctx.HijackNow())
			_, again := ctx.HijackNow()
			fmt.Fprint(conn, ctx.Hijacked(), ctx.Context().Err(), errors.Is(again, tine.ErrRequestEnded), errors.Is(ctx.Flush(), tine.ErrRequestEnded))
			go func() {
				defer conn.Close()
				<-ended
				_, _ = io.CopyN(conn, conn, int64(len("earlylate")))
			}()
		})
		c := s.dial().send(get("/") + "early")
		expectText(t, c.r, "true <nil> true trueearly")
		if err := s.shutdown(); err != nil {
			t.Fatal(err)
		}
		expectText(t, c.send("late").r, "late")
		c.expectClosed()
	})
}

func TestADrainWaitsForHijackAwaited(t *testing.T) {
	onEachDriver(t, func(t *testing.T, d driver) {
		s := serveFunc(t, d, func(ctx *tine.RequestCtx) {
			ctx.HijackAwaited(func(conn net.Conn) {
				<-ctx.Draining()
				fmt.Fprint(conn, "goodbye")
				_, _ = io.Copy(conn, conn)
			})
		})
		c := s.dial().send(get("/"))
		c.expect(200, "")
		limit, expire := context.WithCancel(t.Context())
		result := make(chan error, 1)
		go func() { result <- s.Shutdown(limit) }()
		expectText(t, c.r, "goodbye")
		for range 20 {
			expectText(t, c.send("still here").r, "still here")
		}
		expire()
		if err := await(t, "Shutdown", result); !errors.Is(err, context.Canceled) {
			t.Errorf("Shutdown did not wait: %v", err)
		}
		c.expectClosed()
	})
}

func TestADrainWaitsForHijackAwaitedAfterAHalfClose(t *testing.T) {
	onEachDriver(t, func(t *testing.T, d driver) {
		g := newGate()
		s := serveFunc(t, d, func(ctx *tine.RequestCtx) {
			ctx.HijackAwaited(func(net.Conn) { g.pass() })
			<-ctx.Context().Done()
		})
		defer g.open()
		s.dial().send(get("/")).closeWrite().expect(200, "")
		limit, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
		defer cancel()
		if err := s.Shutdown(limit); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("Shutdown did not wait: %v", err)
		}
	})
}
