package tine_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tinehttp/tine"
)

func TestBlockedHandlersHoldUpNobody(t *testing.T) {
	onEachDriver(t, func(t *testing.T, d driver) {
		g := newGate()
		s := serveFunc(t, d, g.handler)
		var blocked []*client
		for i := range 50 {
			blocked = append(blocked, s.dial().send(post("/wait", fmt.Sprint(i))+get("/next")))
			await(t, "a handler", g.entered)
			s.dial().send(post("/", "other")).expect(200, "/other")
		}
		g.open()
		for i, c := range blocked {
			c.expect(200, fmt.Sprint("/wait", i))
			c.expect(200, "/next")
		}
	})
}

func TestPanicAnswers500(t *testing.T) {
	onEachDriver(t, func(t *testing.T, d driver) {
		g := newGate()
		s := serveFunc(t, d, func(ctx *tine.RequestCtx) {
			switch string(ctx.Path()) {
			case "/flushed":
				_ = ctx.Flush()
				fallthrough
			case "/panic":
				ctx.Response.Header.Set("Request-Id", "1")
				ctx.WriteString("half")
				panic("line\nbreak")
			case "/exit":
				runtime.Goexit()
			case "/closer":
				ctx.SetUserValue("a", closerFunc(func() { panic("in Close") }))
			case "/status":
				ctx.SetStatusCode(tine.StatusProcessing)
			}
			g.handler(ctx)
		})
		expectLog := func(want ...string) {
			t.Helper()
			eventually(t, "the fault is logged", func() bool { return len(s.log.peek()) > 0 })
			lines := s.log.take()
			if len(lines) != 1 || slices.ContainsFunc(want, func(w string) bool { return !strings.Contains(lines[0], w) }) {
				t.Errorf("logged %q, want %q", lines, want)
			}
		}
		open, c := s.dial().send(get("/wait")), s.dial()
		await(t, "a handler", g.entered)

		if c.send(get("/panic")+get("/next")).expect(500, "internal server error\n").Header.Get("Request-Id") == "" {
			t.Error("the handler's field was dropped")
		}
		c.expect(200, "/next")
		expectLog(`panic: "line\nbreak"`, "handler_test.go")
		c.send(get("/closer")).expect(200, "/closer")
		expectLog("in Close")
		c.send(get("/status")).expect(500, "internal server error\n")
		expectLog("102")
		if _, err := io.ReadAll(c.send(get("/flushed")).receiveHead("GET").Body); err == nil {
			t.Error("the cut response looks whole")
		}
		expectLog("panic")
		for range 4 {
			s.dial().send(get("/exit")).expectRefusal(500, "internal server error")
			expectLog("Goexit")
		}
		g.open()
		open.expect(200, "/wait")
	})
}

func TestPanicInAStreamWriterOrAfterHijack(t *testing.T) {
	onEachDriver(t, func(t *testing.T, d driver) {
		s := serveFunc(t, d, func(ctx *tine.RequestCtx) {
			if string(ctx.Path()) == "/hijack" {
				ctx.Hijack(func(net.Conn) { panic("hijacked") })
			} else {
				ctx.SetBodyStreamWriter(func(w *bufio.Writer) { _ = w.WriteByte('a'); _ = w.Flush(); panic("writer") })
			}
		})
		if _, err := io.ReadAll(s.dial().send(get("/")).receiveHead("GET").Body); err == nil {
			t.Error("the cut response looks whole")
		}
		c := s.dial().send(get("/hijack"))
		c.expect(200, "")
		c.expectClosed()
		eventually(t, "both are logged", func() bool { return len(s.log.peek()) == 2 })
		s.log.take()
	})
}

func TestErrorHandler(t *testing.T) {
	onEachDriver(t, func(t *testing.T, d driver) {
		s := serve(t, d, &tine.Server{
			MaxRequestBodySize: 1,
			Handler:            func(ctx *tine.RequestCtx) { panic(string(ctx.Path())) },
			ErrorHandler: func(ctx *tine.RequestCtx, err error) {
				if fault, ok := errors.AsType[*tine.PanicError](err); ok && fault.Value == "/again" {
					panic("in the hook")
				}
				ctx.SetBodyString(fmt.Sprint(string(ctx.Path()), " ", errors.Is(err, tine.ErrBodyTooLarge), " ", err))
			},
		})
		c := s.dial()
		c.send(get("/a")).expect(500, `/a false panic: "/a"`)
		c.send(get("/again")).expect(500, "internal server error\n")
		c.send(post("/b", "xx")).expectRefusal(413, "/b true body is too large")
		s.dial().send("GET /c HTTP/1.1\r\n\r\n").expectRefusal(400, "/ false missing Host")
		if lines := s.log.take(); len(lines) != 3 {
			t.Errorf("logged %q", lines)
		}
	})
}

func TestContextEndsWhenTheClientGoes(t *testing.T) {
	onEachDriver(t, func(t *testing.T, d driver) {
		entered, ended := make(chan error), make(chan error)
		s := serve(t, d, &tine.Server{StreamRequestBody: true, Handler: func(ctx *tine.RequestCtx) {
			child, cancel := context.WithCancel(ctx.Context())
			defer cancel()
			if ctx.QueryArgs().Has("self") {
				child = ctx
			}
			if ctx.QueryArgs().Has("read") {
				ctx.PostBody()
			}
			entered <- child.Err()
			<-child.Done()
			ended <- child.Err()
		}})
		big := strings.Repeat("b", 20<<10)
		for _, request := range []string{get("/"), get("/?self"), post("/", big), post("/?read", big), get("/") + "GET /pipelined"} {
			c := s.dial().send(request)
			if err := await(t, "the handler", entered); err != nil {
				t.Errorf("at first: %v", err)
			}
			c.Close()
			if err := await(t, "the context", ended); !errors.Is(err, context.Canceled) {
				t.Errorf("at last: %v", err)
			}
		}
	})
}

func TestWhatAHandlerMayKeep(t *testing.T) {
	type kept struct {
		path      string
		own, self context.Context
	}
	onEachDriver(t, func(t *testing.T, d driver) {
		keeps := make(chan kept, 2)
		c := serveFunc(t, d, func(ctx *tine.RequestCtx) {
			path := string(ctx.Path())
			fmt.Fprint(ctx, ctx.Context().Err(), ctx.UserValue("path"))
			ctx.SetUserValue("path", path)
			ctx.Done()
			keeps <- kept{path, ctx.Context(), ctx}
		}).dial()
		c.send(get("/aaa")).expect(200, "<nil> <nil>")
		c.send(get("/bbb")).expect(200, "<nil> <nil>")
		first := <-keeps
		if first.path != "/aaa" || first.own.Err() == nil || first.self.Err() == nil || first.self.Value("path") != "/aaa" {
			t.Errorf("%q, %v, %v, %v", first.path, first.own.Err(), first.self.Err(), first.self.Value("path"))
		}
	})
}

func TestTimeoutErrorLeavesTheCtxToTheLateHandler(t *testing.T) {
	onEachDriver(t, func(t *testing.T, d driver) {
		g, late := newGate(), make(chan string)
		s := serveFunc(t, d, func(ctx *tine.RequestCtx) {
			if string(ctx.Path()) != "/late" {
				echo(ctx)
				return
			}
			go func() {
				ctx.WriteString("never sent")
				g.pass()
				late <- fmt.Sprint(string(ctx.PostBody()), ctx.Flush(), ctx.Context().Err())
			}()
			ctx.TimeoutErrorWithCode("too slow", tine.StatusGatewayTimeout)
		})
		s.dial().send(post("/late", "mine")).expectRefusal(504, "too slow")
		for range 10 {
			s.dial().send(post("/other", "ours")).expect(200, "/otherours")
		}
		g.open()
		if got, want := await(t, "the late handler", late), fmt.Sprint("mine", tine.ErrRequestEnded, context.Canceled); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}

func TestTimeoutErrorInTheErrorHandlerReachesNoOtherClient(t *testing.T) {
	onEachDriver(t, func(t *testing.T, d driver) {
		s := serve(t, d, &tine.Server{
			Handler:      func(ctx *tine.RequestCtx) { fmt.Fprint(ctx, ctx.UserValue("user")) },
			ErrorHandler: func(ctx *tine.RequestCtx, _ error) { ctx.SetUserValue("user", "a"); ctx.TimeoutError("for a") },
		})
		for range 5 {
			s.dial().send("bad\r\n").expectRefusal(503, "for a")
			s.dial().send(get("/")).expect(200, "<nil>")
		}
	})
}

type closerFunc func()

func (f closerFunc) Close() error {
	f()
	return nil
}

func TestSlowCloseDoesNotHoldTheAnswer(t *testing.T) {
	onEachDriver(t, func(t *testing.T, d driver) {
		release := make(chan struct{})
		defer close(release)
		s := serveFunc(t, d, func(ctx *tine.RequestCtx) { ctx.SetUserValue("span", closerFunc(func() { <-release })) })
		s.dial().send(get("/")).expect(200, "")
	})
}

func TestConnIsANetConn(t *testing.T) {
	const size = 8 << 20
	onEachDriver(t, func(t *testing.T, d driver) {
		results, kept := make(chan error, 1), make(chan net.Conn, 1)
		s := serveFunc(t, d, func(ctx *tine.RequestCtx) {
			switch conn := ctx.Conn(); string(ctx.Path()) {
			case "/deadline":
				_ = conn.SetWriteDeadline(time.Now().Add(10 * time.Millisecond))
				_, err := ctx.Conn().Write(make([]byte, 4*size))
				results <- err
			case "/together":
				var writers sync.WaitGroup
				for _, letter := range []string{"a", "b"} {
					writers.Go(func() { _, _ = io.WriteString(conn, strings.Repeat(letter, size)) })
				}
				writers.Wait()
				conn.Close()
			case "/hijack":
				ctx.Hijack(func(hijacked net.Conn) {
					fmt.Fprint(hijacked, ctx.IsTLS())
					kept <- conn
					_, _ = io.Copy(io.Discard, hijacked)
				})
			}
		})
		s.dial().send(get("/deadline"))
		if err := await(t, "the write", results); !isTimeout(err) {
			t.Errorf("the write got %v", err)
		}
		got := string(must(io.ReadAll(s.dial().send(get("/together")))))
		if runs := strings.Count(got, "ab") + strings.Count(got, "ba") + 1; len(got) != 2*size || runs != 2 {
			t.Errorf("%d bytes in %d runs", len(got), runs)
		}
		c := s.dial().send(get("/hijack") + "early")
		c.expect(200, "")
		expectText(t, c.r, fmt.Sprint(d.secure()))
		await(t, "the hijack", kept).Close()
		c.expectClosed()
	})
}

func TestConnectionFacts(t *testing.T) {
	onEachDriver(t, func(t *testing.T, d driver) {
		s := serveFunc(t, d, func(ctx *tine.RequestCtx) {
			fmt.Fprintln(ctx, ctx.RemoteAddr(), ctx.LocalAddr(), ctx.RemoteIP(), ctx.IsTLS(), ctx.TLSConnectionState() != nil,
				string(ctx.URI().Scheme()) == "https", ctx.ConnID(), ctx.ConnRequestNum(), ctx.Time().Before(ctx.ConnTime()))
			ctx.SetRemoteAddr(&net.UnixAddr{Name: "for this request"})
		})
		for id := 1; id <= 2; id++ {
			c, secure := s.dial(), d.secure()
			for n := 1; n <= 2; n++ {
				c.send(get("/")).expect(200, fmt.Sprintln(c.LocalAddr(), c.RemoteAddr(), "127.0.0.1", secure, secure, secure, id, n, false))
			}
		}
	})
}

func TestConnStateAndDirectUseOfTheConn(t *testing.T) {
	onEachDriver(t, func(t *testing.T, d driver) {
		states, conns := make(chan tine.ConnState, 10), make(chan net.Conn, 10)
		s := serve(t, d, &tine.Server{
			ConnState: func(_ net.Conn, state tine.ConnState) { states <- state },
			Handler: func(ctx *tine.RequestCtx) {
				if string(ctx.Path()) == "/hijack" {
					ctx.Hijack(func(net.Conn) {})
				}
				must(io.WriteString(ctx.Conn(), "HTTP/1.1 102 Processing\r\n\r\n"))
				conns <- ctx.Conn()
			},
		})
		expectStates := func(want string) {
			t.Helper()
			for name := range strings.FieldsSeq(want) {
				if got := await(t, name, states); got.String() != name {
					t.Fatalf("got state %v, want %s", got, name)
				}
			}
		}
		c := s.dial()
		c.send(get("/")).expect(102, "")
		c.expect(200, "")
		expectStates("new active idle")
		(<-conns).Close()
		c.expectClosed()
		expectStates("closed")
		s.dial().send(get("/hijack"))
		expectStates("new active hijacked")
	})
}

func TestZeroRequestCtx(t *testing.T) {
	var ctx tine.RequestCtx
	ctx.Request.SetRequestURI("http://host.test/a/b?q=1")
	ctx.Request.Header.Set("If-Modified-Since", "Wed, 02 Jan 2030 03:04:05 GMT")
	ctx.WriteString("a")
	flushErr := ctx.Flush()
	ctx.WriteString("b")
	ctx.Redirect("../c?d", 200)
	since := time.Date(2030, 1, 2, 3, 4, 5, 5, time.UTC)

	got := fmt.Sprintln(flushErr, string(ctx.Response.Body()), ctx.Response.StatusCode(), string(ctx.Response.Header.Peek("Location")),
		string(ctx.FormValue("q")), ctx.RemoteAddr(), ctx.LocalIP(), ctx.IsTLS(), ctx.ID(), ctx.Err(), ctx.Conn(),
		ctx.IfModifiedSince(since), ctx.IfModifiedSince(since.Add(time.Second)))
	if want := "<nil> ab 302 /c?d 1 0.0.0.0:0 0.0.0.0 false 0 <nil> <nil> false true\n"; got != want {
		t.Errorf("got  %swant %s", got, want)
	}
}

func TestRedirectKeepsThePathAsWritten(t *testing.T) {
	c := serveFunc(t, onLoop, func(ctx *tine.RequestCtx) { ctx.Redirect("/web/https://a.test/%2F é", tine.StatusFound) }).dial()
	if got := c.send(get("/")).expect(302, "").Header.Get("Location"); got != "/web/https://a.test/%2F%20%C3%A9" {
		t.Errorf("Location is %q", got)
	}
}

func TestRedirectWithoutAHost(t *testing.T) {
	c := serveFunc(t, onLoop, func(ctx *tine.RequestCtx) { ctx.Redirect("c?d#e", tine.StatusSeeOther) }).dial()
	if got := c.send("GET /a/b HTTP/1.0\r\n\r\n").expect(303, "").Header.Get("Location"); got != "/a/c?d#e" {
		t.Errorf("Location is %q", got)
	}
}

func TestIfModifiedSinceYieldsWhereItDoesNotCount(t *testing.T) {
	const unchanged = "If-Modified-Since: Sun, 06 Nov 1994 08:49:37 GMT"
	c := serveFunc(t, onLoop, func(ctx *tine.RequestCtx) { fmt.Fprint(ctx, ctx.IfModifiedSince(time.Unix(0, 0))) }).dial()
	c.send(get("/", unchanged)).expect(200, "false")
	for _, request := range []string{get("/", unchanged, `If-None-Match: "a"`), get("/", unchanged, unchanged), post("/", "", unchanged)} {
		c.send(request).expect(200, "true")
	}
}

func TestIfModifiedSinceLeavesTheHandlersListAlone(t *testing.T) {
	c := serveFunc(t, onLoop, func(ctx *tine.RequestCtx) {
		list := ctx.Request.Header.PeekAll("X")
		fmt.Fprintf(ctx, "%v %s", ctx.IfModifiedSince(time.Unix(0, 0)), list)
	}).dial()
	c.send(get("/", "X: a", "if-modified-since: Sun, 06 Nov 1994 08:49:37 GMT")).expect(200, "false [a]")
}
