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
					if _, _ = w.WriteString(piece); w.Flush() != nil {
						return
					}
				}
			}
		})
	},
}

func TestADrainEndsAnEventStreamCleanly(t *testing.T) {
	for name, source := range eventSources {
		handler := func(ctx *tine.RequestCtx) {
			ctx.SetContentType("Text/Event-Stream ; charset=utf-8")
			source(ctx)
		}
		check := func(t *testing.T, s *site, client *http.Client) {
			resp, err := client.Get(s.url("/"))
			if err != nil {
				t.Fatal(err)
			}
			defer resp.Body.Close()
			ended := make(chan error, 1)
			go func() { ended <- s.shutdown() }()
			if body, err := io.ReadAll(resp.Body); err != nil || !strings.HasSuffix(string(body), "\n\n") {
				t.Errorf("the stream ended with %.80q, %v", body, err)
			}
			client.CloseIdleConnections()
			if err := await(t, "Shutdown", ended); err != nil {
				t.Error(err)
			}
		}
		t.Run(name, func(t *testing.T) {
			onEachDriverAtOnce(t, func(t *testing.T, d driver) {
				s := serveFunc(t, d, handler)
				check(t, s, s.httpClient())
				s = serveHTTP2(t, d, &tine.Server{Handler: handler})
				check(t, s, s.http2Client())
			})
		})
	}
}

func TestADrainLeavesOtherStreamsTheirContexts(t *testing.T) {
	for name, request := range map[string]string{
		"events for a POST": post("/text/event-stream", ""),
		"a download":        get("/text/plain"),
	} {
		t.Run(name, func(t *testing.T) {
			s := serveFunc(t, onLoop, func(ctx *tine.RequestCtx) {
				ctx.SetContentType(string(ctx.Path()[1:]))
				_ = ctx.Flush()
				<-ctx.Draining()
				select {
				case <-ctx.Done():
				case <-time.After(100 * time.Millisecond):
					ctx.WriteString("whole")
				}
			})
			c := s.dial().send(request)
			must(c.r.Peek(1))
			ended := make(chan error, 1)
			go func() { ended <- s.shutdown() }()
			c.expect(200, "whole")
			_ = await(t, "Shutdown", ended)
		})
	}
}

func TestADrainEndsAnEventStreamThatShowsNoEndOfAnEvent(t *testing.T) {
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
			s := serveFunc(t, onLoop, handler)
			c := s.dial().send("GET / HTTP/1.1\r\nHost: a\r\nAccept-Encoding: gzip\r\n\r\n")
			resp, err := http.ReadResponse(c.r, nil)
			if err != nil {
				t.Fatal(err)
			}
			defer resp.Body.Close()
			if encoded := resp.Header.Get("Content-Encoding") != ""; encoded != (name == "compressed") {
				t.Fatalf("the head is %v", resp.Header)
			}
			ended := make(chan error, 1)
			go func() { ended <- s.shutdown() }()
			if _, err := io.Copy(io.Discard, resp.Body); err != nil {
				t.Errorf("the stream was cut: %v", err)
			}
			if err := await(t, "Shutdown", ended); err != nil {
				t.Error(err)
			}
		})
	}
}
