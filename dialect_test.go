package tine_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"testing"
	"time"

	"github.com/tinehttp/tine"
)

func TestADialectReplacesWhatAWrapperCannot(t *testing.T) {
	onEachDriver(t, func(t *testing.T, d driver) {
		ended, cancel := context.WithCancel(t.Context())
		cancel()
		s := serve(t, d, &tine.Server{
			Handler: func(ctx *tine.RequestCtx) {
				ctx.SendFile("path ")
				fmt.Fprintf(ctx, "%s %v %v %v", ctx.FormValue("key"), ctx.Done() == ended.Done(), ctx.Err(), ctx.Context().Err())
			},
			Dialect: &tine.Dialect{
				Context:   ended,
				FormValue: func(_ *tine.RequestCtx, key string) []byte { return []byte(key) },
				SendFile:  (*tine.RequestCtx).SetBodyString,
				OmitDate:  true,
			},
		})
		if date := s.dial().send(get("/")).expect(200, "path key true context canceled <nil>").Header.Get("Date"); date != "" {
			t.Errorf("Date: %s", date)
		}
	})
}

func TestADialectKeepsAHijackedConnection(t *testing.T) {
	onEachDriver(t, func(t *testing.T, d driver) {
		s := serve(t, d, &tine.Server{Dialect: &tine.Dialect{KeepHijacked: true}, Handler: func(ctx *tine.RequestCtx) {
			returned := ctx.Context().Done()
			ctx.HijackSetNoResponse(true)
			ctx.Hijack(func(conn net.Conn) {
				go func() {
					defer conn.Close()
					<-returned
					fmt.Fprint(conn, "still open")
				}()
			})
		}})
		expectText(t, s.dial().send(get("/")).r, "still open")
	})
}

func TestADialectTimesWholeResponses(t *testing.T) {
	onEachDriverAtOnce(t, func(t *testing.T, d driver) {
		failed := make(chan error)
		s := serve(t, d, &tine.Server{Dialect: &tine.Dialect{WriteTimeout: 50 * time.Millisecond}, Handler: func(ctx *tine.RequestCtx) {
			ctx.SetBodyStreamWriter(func(w *bufio.Writer) {
				_, err := io.Copy(w, zeros{})
				failed <- err
			})
		}})
		c := s.dial().send(get("/"))
		go func() { _, _ = io.Copy(io.Discard, c.r) }() // never a stall
		if err := await(t, "the end of the stream", failed); err == nil {
			t.Error("an endless stream ended well")
		}
	})
}

func TestUnderADialectShutdownGivesUpAndLosesNothing(t *testing.T) {
	onEachDriver(t, func(t *testing.T, d driver) {
		entered, release := make(chan struct{}), make(chan struct{})
		server := &tine.Server{Dialect: new(tine.Dialect), Handler: func(ctx *tine.RequestCtx) {
			close(entered)
			<-release
			ctx.WriteString("late")
		}}
		c := serve(t, d, server).dial().send(get("/"))
		await(t, "the handler", entered)
		ended, cancel := context.WithCancel(t.Context())
		cancel()
		if err := server.Shutdown(ended); !errors.Is(err, context.Canceled) {
			t.Errorf("Shutdown: %v", err)
		}
		close(release)
		c.expect(200, "late")
	})
}

func TestWithoutADialectAFormNeedsItsExactType(t *testing.T) {
	c := serveFunc(t, onLoop, func(ctx *tine.RequestCtx) { fmt.Fprint(ctx, ctx.PostArgs().Len()) }).dial()
	for suffix, want := range map[string]string{"": "1", "; charset=utf-8": "1", "-not": "0", "+json": "0"} {
		c.send(post("/", "a=1", "Content-Type: application/x-www-form-urlencoded"+suffix)).expect(200, want)
	}
}
