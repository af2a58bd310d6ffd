package tine_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"runtime"
	"testing"
	"time"

	"github.com/tinehttp/tine"
	st "github.com/tinehttp/tine/internal/servertest"
)

func TestADialectReplacesWhatAWrapperCannot(t *testing.T) {
	st.EachDriver(t, func(t *testing.T, d st.Driver) {
		ended, cancel := context.WithCancel(t.Context())
		cancel()
		s := st.Serve(t, d, &tine.Server{
			Handler: func(ctx *tine.RequestCtx) {
				ctx.SendFile("path ")
				fmt.Fprintf(ctx, "%s %v %v %v", ctx.FormValue("key"), ctx.Done() == ended.Done(), ctx.Err(), ctx.Context().Err())
			},
			Dialect: &tine.Dialect{
				Context:    ended,
				FormValue:  func(_ *tine.RequestCtx, key string) []byte { return []byte(key) },
				SendFile:   (*tine.RequestCtx).SetBodyString,
				Responding: func() (string, bool, time.Duration) { return "", true, 0 },
			},
		})
		if date := s.Dial().Send(st.Get("/")).Expect(200, "path key true context canceled <nil>").Header.Get("Date"); date != "" {
			t.Errorf("Date: %s", date)
		}
	})
}

func TestADialectKeepsAHijackedConnection(t *testing.T) {
	st.EachDriver(t, func(t *testing.T, d st.Driver) {
		s := st.Serve(t, d, &tine.Server{Dialect: &tine.Dialect{KeepHijacked: func() bool { return true }}, Handler: func(ctx *tine.RequestCtx) {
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
		st.ExpectText(t, s.Dial().Send(st.Get("/")).R, "still open")
	})
}

func TestADialectTimesWholeResponses(t *testing.T) {
	st.EachDriverParallel(t, func(t *testing.T, d st.Driver) {
		failed := make(chan error)
		responding := func() (string, bool, time.Duration) { return "", false, 50 * time.Millisecond }
		s := st.Serve(t, d, &tine.Server{Dialect: &tine.Dialect{Responding: responding}, Handler: func(ctx *tine.RequestCtx) {
			ctx.SetBodyStreamWriter(func(w *bufio.Writer) {
				_, err := io.Copy(w, st.Zeros{})
				failed <- err
			})
		}})
		c := s.Dial().Send(st.Get("/"))
		go func() { _, _ = io.Copy(io.Discard, c.R) }() // never a stall
		if err := st.Await(t, "the end of the stream", failed); err == nil {
			t.Error("an endless stream ended well")
		}
	})
}

func TestUnderADialectShutdownGivesUpAndLosesNothing(t *testing.T) {
	st.EachDriver(t, func(t *testing.T, d st.Driver) {
		entered := make(chan struct{})
		release := make(chan struct{})
		server := &tine.Server{Dialect: new(tine.Dialect), Handler: func(ctx *tine.RequestCtx) {
			close(entered)
			<-release
			ctx.WriteString("late")
		}}
		c := st.Serve(t, d, server).Dial().Send(st.Get("/"))
		st.Await(t, "the handler", entered)
		ended, cancel := context.WithCancel(t.Context())
		cancel()
		if err := server.Shutdown(ended); !errors.Is(err, context.Canceled) {
			t.Errorf("Shutdown: %v", err)
		}
		close(release)
		c.Expect(200, "late")
	})
}

func TestWithoutADialectAFormNeedsItsExactType(t *testing.T) {
	c := st.ServeFunc(t, st.Loop, func(ctx *tine.RequestCtx) { fmt.Fprint(ctx, ctx.PostArgs().Len()) }).Dial()
	for suffix, want := range map[string]string{"": "1", "; charset=utf-8": "1", "-not": "0", "+json": "0"} {
		c.Send(st.Post("/", "a=1", "Content-Type: application/x-www-form-urlencoded"+suffix)).Expect(200, want)
	}
}

func TestADialectRefusesSilence(t *testing.T) {
	st.EachDriverParallel(t, func(t *testing.T, d st.Driver) {
		s := st.Serve(t, d, &tine.Server{Handler: st.Echo, ReadHeaderTimeout: 50 * time.Millisecond, Dialect: &tine.Dialect{RefuseSilence: true}})
		if d.IsTLS() {
			s.DialPlain().ExpectClosed()
		} else {
			s.Dial().ExpectLast(408, "head took too long")
		}
	})
}

func TestUnderADialectADeadlineOnTheConnectionBoundsTheResponse(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("the loop is Linux's")
	}
	dialect := &tine.Dialect{Responding: func() (string, bool, time.Duration) { return "", false, 0 }}
	s := st.Serve(t, st.Loop, &tine.Server{Dialect: dialect, StallTimeout: 160 * time.Millisecond, Handler: func(ctx *tine.RequestCtx) {
		conn := ctx.Conn()
		switch string(ctx.Path()) {
		case "/passed":
			_ = conn.SetWriteDeadline(time.Now())
		case "/ahead":
			_ = conn.SetWriteDeadline(time.Now().Add(time.Hour))
		case "/hints": // for which the server sets a deadline of its own
			ctx.Response.Header.Set("Link", "</a>")
			_ = ctx.EarlyHints()
			time.Sleep(200 * time.Millisecond)
		}
		ctx.WriteString("ok")
	}})
	c := s.Dial()
	c.Send(st.Get("/ahead")).Expect(200, "ok")
	c.Send(st.Get("/")).Expect(200, "ok")
	c.Send(st.Get("/hints")).ReceiveHead("GET")
	c.Expect(200, "ok")
	if got, err := io.ReadAll(c.Send(st.Get("/passed")).R); len(got) > 0 || errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("past its deadline: got %q, %v", got, err)
	}
}
