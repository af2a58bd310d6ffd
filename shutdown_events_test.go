package tine_test

import (
	"bufio"
	"context"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/tinehttp/tine"
	"github.com/tinehttp/tine/compress"
	st "github.com/tinehttp/tine/internal/servertest"
)

// eventSources begin with an event, and end in their own ways.
var eventSources = map[string]tine.RequestHandler{
	"flush": func(ctx *tine.RequestCtx) {
		ctx.WriteString("data: a\n\n")
		_ = ctx.Flush()
		<-ctx.Done()
		ctx.WriteString("data: bye\n\n")
	},
	"proxy that aborts with its context": func(ctx *tine.RequestCtx) {
		ctx.WriteString("data: a\n\n")
		_ = ctx.Flush()
		<-ctx.Done()
		ctx.Abort()
	},
	"reader that fails with its context": func(ctx *tine.RequestCtx) {
		r, w := io.Pipe()
		context.AfterFunc(ctx.Context(), func() { w.CloseWithError(context.Canceled) })
		ctx.SetBodyStream(io.MultiReader(strings.NewReader("data: a\n\n"), r), -1)
	},
	"writer without a context": func(ctx *tine.RequestCtx) {
		ctx.SetBodyStreamWriter(func(w *bufio.Writer) {
			for ; ; time.Sleep(20 * time.Millisecond) {
				for _, piece := range []string{"data: a\n", "\n"} {
					_, _ = w.WriteString(piece)
					if w.Flush() != nil {
						return
					}
				}
			}
		})
	},
}

func TestADrainEndsAnEventStreamCleanly(t *testing.T) {
	t.Parallel()
	for name, source := range eventSources {
		handler := func(ctx *tine.RequestCtx) {
			ctx.SetContentType("Text/Event-Stream ; charset=utf-8")
			source(ctx)
		}
		check := func(t *testing.T, s *st.Server, client *http.Client) {
			resp, err := client.Get(s.URL("/"))
			if err != nil {
				t.Fatal(err)
			}
			defer resp.Body.Close()
			ended := make(chan error, 1)
			go func() { ended <- s.Drain() }()
			if body, err := io.ReadAll(resp.Body); err != nil || !strings.HasSuffix(string(body), "\n\n") {
				t.Errorf("the stream ended with %.80q, %v", body, err)
			}
			client.CloseIdleConnections()
			if err := st.Await(t, "Shutdown", ended); err != nil {
				t.Error(err)
			}
		}
		t.Run(name, func(t *testing.T) {
			st.EachDriverParallel(t, func(t *testing.T, d st.Driver) {
				s := st.ServeFunc(t, d, handler)
				check(t, s, s.HTTPClient())
				s = st.ServeHTTP2(t, d, &tine.Server{Handler: handler})
				check(t, s, s.HTTP2Client())
			})
		})
	}
}

func TestADrainLeavesOtherStreamsTheirContexts(t *testing.T) {
	t.Parallel()
	for name, request := range map[string]string{
		"events for a POST": st.Post("/text/event-stream", ""),
		"a download":        st.Get("/text/plain"),
	} {
		t.Run(name, func(t *testing.T) {
			s := st.ServeFunc(t, st.Loop, func(ctx *tine.RequestCtx) {
				ctx.SetContentType(string(ctx.Path()[1:]))
				_ = ctx.Flush()
				<-ctx.Draining()
				select {
				case <-ctx.Done():
				case <-time.After(100 * time.Millisecond):
					ctx.WriteString("whole")
				}
			})
			c := s.Dial().Send(request)
			st.Must(c.R.Peek(1))
			ended := make(chan error, 1)
			go func() { ended <- s.Drain() }()
			c.Expect(200, "whole")
			c.Close()
			_ = st.Await(t, "Shutdown", ended)
		})
	}
}

func TestADrainEndsAnEventStreamThatShowsNoEndOfAnEvent(t *testing.T) {
	t.Parallel()
	repeat := func(text string) tine.RequestHandler {
		return func(ctx *tine.RequestCtx) {
			ctx.SetContentType("text/event-stream")
			ctx.SetBodyStreamWriter(func(w *bufio.Writer) {
				for err := error(nil); err == nil; time.Sleep(20 * time.Millisecond) {
					_, _ = w.WriteString(text)
					err = w.Flush()
				}
			})
		}
	}
	for name, handler := range map[string]tine.RequestHandler{
		"comments":   repeat(": still here\n"),
		"compressed": compress.Handler(repeat("data: a\n\n")),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := st.ServeFunc(t, st.Loop, handler)
			c := s.Dial().Send("GET / HTTP/1.1\r\nHost: a\r\nAccept-Encoding: gzip\r\n\r\n")
			resp, err := http.ReadResponse(c.R, nil)
			if err != nil {
				t.Fatal(err)
			}
			defer resp.Body.Close()
			if encoded := resp.Header.Get("Content-Encoding") != ""; encoded != (name == "compressed") {
				t.Fatalf("the head is %v", resp.Header)
			}
			ended := make(chan error, 1)
			go func() { ended <- s.Drain() }()
			if _, err := io.Copy(io.Discard, resp.Body); err != nil {
				t.Errorf("the stream was cut: %v", err)
			}
			if err := st.Await(t, "Shutdown", ended); err != nil {
				t.Error(err)
			}
		})
	}
}
