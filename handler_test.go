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
	"sync/atomic"
	"testing"
	"time"

	"github.com/tinehttp/tine"
	st "github.com/tinehttp/tine/internal/servertest"
)

func TestBlockedHandlersHoldUpNobody(t *testing.T) {
	st.EachDriver(t, func(t *testing.T, d st.Driver) {
		g := st.NewGate()
		s := st.ServeFunc(t, d, g.Handler)
		var blocked []*st.Client
		for i := range 50 {
			blocked = append(blocked, s.Dial().Send(st.Post("/wait", fmt.Sprint(i))+st.Get("/next")))
			st.Await(t, "a handler", g.Entered)
			s.Dial().Send(st.Post("/", "other")).Expect(200, "/other")
		}
		g.Open()
		for i, c := range blocked {
			c.Expect(200, fmt.Sprint("/wait", i))
			c.Expect(200, "/next")
		}
	})
}

func TestPanicAnswers500(t *testing.T) {
	st.EachDriver(t, func(t *testing.T, d st.Driver) {
		g := st.NewGate()
		s := st.ServeFunc(t, d, func(ctx *tine.RequestCtx) {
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
			g.Handler(ctx)
		})
		expectLog := func(want ...string) {
			t.Helper()
			st.Eventually(t, "the fault is logged", func() bool { return len(s.Log.Lines()) > 0 })
			lines := s.Log.Take()
			if len(lines) != 1 || slices.ContainsFunc(want, func(w string) bool { return !strings.Contains(lines[0], w) }) {
				t.Errorf("logged %q, want %q", lines, want)
			}
		}
		open := s.Dial().Send(st.Get("/wait"))
		c := s.Dial()
		st.Await(t, "a handler", g.Entered)

		if c.Send(st.Get("/panic")+st.Get("/next")).Expect(500, "internal server error\n").Header.Get("Request-Id") == "" {
			t.Error("the handler's field was dropped")
		}
		c.Expect(200, "/next")
		expectLog(`panic: "line\nbreak"`, "handler_test.go")
		c.Send(st.Get("/closer")).Expect(200, "/closer")
		expectLog("in Close")
		c.Send(st.Get("/status")).Expect(500, "internal server error\n")
		expectLog("102")
		if _, err := io.ReadAll(c.Send(st.Get("/flushed")).ReceiveHead("GET").Body); err == nil {
			t.Error("the cut response looks whole")
		}
		expectLog("panic")
		for range 4 {
			s.Dial().Send(st.Get("/exit")).ExpectLast(500, "internal server error")
			expectLog("Goexit")
		}
		g.Open()
		open.Expect(200, "/wait")
	})
}

func TestPanicInAStreamWriterOrAfterHijack(t *testing.T) {
	st.EachDriver(t, func(t *testing.T, d st.Driver) {
		s := st.ServeFunc(t, d, func(ctx *tine.RequestCtx) {
			if string(ctx.Path()) == "/hijack" {
				ctx.Hijack(func(net.Conn) { panic("hijacked") })
			} else {
				ctx.SetBodyStreamWriter(func(w *bufio.Writer) {
					_ = w.WriteByte('a')
					_ = w.Flush()
					panic("writer")
				})
			}
		})
		if _, err := io.ReadAll(s.Dial().Send(st.Get("/")).ReceiveHead("GET").Body); err == nil {
			t.Error("the cut response looks whole")
		}
		c := s.Dial().Send(st.Get("/hijack"))
		c.Expect(200, "")
		c.ExpectClosed()
		st.Eventually(t, "both are logged", func() bool { return len(s.Log.Lines()) == 2 })
		s.Log.Take()
	})
}

func TestErrorHandler(t *testing.T) {
	st.EachDriver(t, func(t *testing.T, d st.Driver) {
		s := st.Serve(t, d, &tine.Server{
			MaxRequestBodySize: 1,
			Handler:            func(ctx *tine.RequestCtx) { panic(string(ctx.Path())) },
			ErrorHandler: func(ctx *tine.RequestCtx, err error) {
				if fault, ok := errors.AsType[*tine.PanicError](err); ok && fault.Value == "/again" {
					panic("in the hook")
				}
				ctx.SetBodyString(fmt.Sprint(string(ctx.Path()), " ", errors.Is(err, tine.ErrBodyTooLarge), " ", err))
			},
		})
		c := s.Dial()
		c.Send(st.Get("/a")).Expect(500, `/a false panic: "/a"`)
		c.Send(st.Get("/again")).Expect(500, "internal server error\n")
		c.Send(st.Post("/b", "xx")).ExpectLast(413, "/b true body is too large")
		s.Dial().Send("GET /c HTTP/1.1\r\n\r\n").ExpectLast(400, "/ false missing Host")
		if lines := s.Log.Take(); len(lines) != 3 {
			t.Errorf("logged %q", lines)
		}
	})
}

func TestTimeoutErrorLeavesTheCtxToTheLateHandler(t *testing.T) {
	st.EachDriver(t, func(t *testing.T, d st.Driver) {
		g := st.NewGate()
		late := make(chan string)
		s := st.ServeFunc(t, d, func(ctx *tine.RequestCtx) {
			if string(ctx.Path()) != "/late" {
				st.Echo(ctx)
				return
			}
			go func() {
				ctx.WriteString("never sent")
				g.Wait()
				late <- fmt.Sprint(string(ctx.PostBody()), ctx.Flush(), ctx.Context().Err())
			}()
			ctx.TimeoutErrorWithCode("too slow", tine.StatusGatewayTimeout)
		})
		s.Dial().Send(st.Post("/late", "mine")).ExpectLast(504, "too slow")
		for range 10 {
			s.Dial().Send(st.Post("/other", "ours")).Expect(200, "/otherours")
		}
		g.Open()
		if got, want := st.Await(t, "the late handler", late), fmt.Sprint("mine", tine.ErrRequestEnded, context.Canceled); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}

// The race detector is the judge of this test.
func TestALateHandlerMayUseItsCtxWhileTheConnectionCloses(t *testing.T) {
	st.EachDriverParallel(t, func(t *testing.T, d st.Driver) {
		var late sync.WaitGroup
		defer late.Wait()
		s := st.Serve(t, d, &tine.Server{StreamRequestBody: true, Handler: func(ctx *tine.RequestCtx) {
			ctx.WriteString("begun")
			_ = ctx.Flush()
			late.Go(func() {
				for start := time.Now(); time.Since(start) < 10*time.Millisecond; runtime.Gosched() {
					ctx.Conn()
					_ = ctx.SetWriteDeadline(time.Now().Add(st.Timeout))
					_ = ctx.SendInterim(continueHead())
					_, _ = ctx.RequestBodyStream().Read(make([]byte, 1))
				}
			})
			ctx.TimeoutError("too slow")
		}})
		for range 10 {
			c := s.Dial().Send(st.Post("/", "body"))
			if got, err := io.ReadAll(c.ReceiveHead("POST").Body); string(got) != "begun" || err == nil {
				t.Errorf("got %q, %v; want a response that is cut", got, err)
			}
			c.Close()
		}
		_ = s.Drain() // no handler starts a goroutine after this
	})
}

func continueHead() *tine.ResponseHeader {
	head := new(tine.ResponseHeader)
	head.SetStatusCode(tine.StatusContinue)
	return head
}

func TestTimeoutErrorInTheErrorHandlerReachesNoOtherClient(t *testing.T) {
	st.EachDriver(t, func(t *testing.T, d st.Driver) {
		s := st.Serve(t, d, &tine.Server{
			Handler: func(ctx *tine.RequestCtx) { fmt.Fprint(ctx, ctx.UserValue("user")) },
			ErrorHandler: func(ctx *tine.RequestCtx, _ error) {
				ctx.SetUserValue("user", "a")
				ctx.TimeoutError("for a")
			},
		})
		for range 5 {
			s.Dial().Send("bad\r\n").ExpectLast(503, "for a")
			s.Dial().Send(st.Get("/")).Expect(200, "<nil>")
		}
	})
}

type closerFunc func()

func (f closerFunc) Close() error {
	f()
	return nil
}

func TestSlowCloseDoesNotHoldTheAnswer(t *testing.T) {
	st.EachDriver(t, func(t *testing.T, d st.Driver) {
		release := make(chan struct{})
		defer close(release)
		s := st.ServeFunc(t, d, func(ctx *tine.RequestCtx) { ctx.SetUserValue("span", closerFunc(func() { <-release })) })
		s.Dial().Send(st.Get("/")).Expect(200, "")
	})
}

func TestAdmit(t *testing.T) {
	st.EachDriver(t, func(t *testing.T, d st.Driver) {
		s := st.Serve(t, d, &tine.Server{
			MaxRequestBodySize: 4,
			Admit: func(ctx *tine.RequestCtx) tine.Admission {
				ctx.SetUserValue("seen", true)
				switch string(ctx.Path()) {
				case "/login":
					ctx.Error("who are you", tine.StatusUnauthorized)
					return tine.Admission{Refuse: true}
				case "/no":
					return tine.Admission{Refuse: true}
				case "/large":
					return tine.Admission{MaxBodySize: 8}
				}
				return tine.Admission{StreamBody: string(ctx.Path()) == "/stream"}
			},
			Handler: func(ctx *tine.RequestCtx) {
				fmt.Fprint(ctx, ctx.UserValue("seen"), ctx.Request.IsBodyStream(), st.Must(io.Copy(io.Discard, ctx.RequestBodyStream())))
			},
		})
		c := s.Dial()
		c.Send(st.Post("/large", "12345678")).Expect(200, "true false 8")
		c.Send(st.Post("/stream", "123456789")).Expect(200, "true true 9")
		c.Send(st.Get("/no")).Expect(403, "")
		c.Send(st.Post("/no", st.Get("/hidden"))).Expect(403, "")
		c.Send(st.Head("POST", "/no", "Content-Length: 3")).Expect(403, "")
		c.Send("abc"+st.Post("/large", "123456789")).ExpectLast(413, "too large")
		s.Dial().Send(st.Post("/", "12345")).ExpectLast(413, "too large")
		s.Dial().Send(st.Head("POST", "/login", "Expect: 100-continue", "Content-Length: 1")).ExpectLast(401, "who are you")
	})
}

func TestPanicInTheStateHookHarmsNoRequest(t *testing.T) {
	st.EachDriver(t, func(t *testing.T, d st.Driver) {
		s := st.Serve(t, d, &tine.Server{Handler: st.Echo, ConnState: func(net.Conn, tine.ConnState) { panic("in the hook") }})
		c := s.Dial()
		c.Send(st.Get("/a")).Expect(200, "/a")
		c.Send(st.Get("/b", "Connection: close")).ExpectLast(200, "/b")
		_ = s.Drain() // the cleanup of Serve repeats it
		if lines := s.Log.Take(); len(lines) == 0 || !strings.Contains(lines[0], "in the hook") {
			t.Errorf("logged %q", lines)
		}
	})
}

func TestAfterResponseTellsWhatWasSent(t *testing.T) {
	cases := []struct{ method, path, want string }{
		{"GET", "/plain", "200 4"}, {"HEAD", "/plain", "200 0"}, {"GET", "/large", "200 40004"}, {"GET", "/unchanged", "304 0"},
		{"GET", "/flushed", "200 8"}, {"GET", "/stream", "200 6"}, {"GET", "/panic", "500 22"}, {"GET", "/plain", "200 4"},
	}
	st.EachDriver(t, func(t *testing.T, d st.Driver) {
		reports := make(chan string, len(cases))
		s := st.ServeHTTP2(t, d, &tine.Server{Handler: func(ctx *tine.RequestCtx) {
			ctx.AfterResponse(func(status int, bodyBytes int64) { reports <- fmt.Sprint(status, bodyBytes) })
			ctx.WriteString("body")
			switch string(ctx.Path()) {
			case "/large":
				ctx.Write(make([]byte, 40_000))
			case "/unchanged":
				ctx.SetStatusCode(tine.StatusNotModified)
			case "/flushed":
				_ = ctx.Flush()
				ctx.WriteString("more")
			case "/stream":
				ctx.SetBodyStream(strings.NewReader("stream"), -1)
			case "/panic":
				panic("oops")
			case "/abort":
				ctx.Abort()
			}
		}})
		c := s.Dial()
		p := s.DialHTTP2()
		for _, test := range cases {
			st.Must(io.ReadAll(c.Send(st.Head(test.method, test.path)).ReceiveHead(test.method).Body))
			overHTTP1 := st.Await(t, "a report", reports)
			p.Receive(p.Open(true, st.H2Request(test.method, test.path)))
			overHTTP2 := st.Await(t, "a report", reports)
			if overHTTP1 != test.want || overHTTP2 != test.want {
				t.Errorf("%v: got %s over HTTP/1 and %s over HTTP/2", test, overHTTP1, overHTTP2)
			}
		}
		c.Send(st.Get("/abort")).ExpectClosed()
		if got := st.Await(t, "a report", reports); got != "0 0" {
			t.Errorf("after Abort: got %s", got)
		}
		s.Log.Take()
	})
}

func TestAdmitCountsAsAHandler(t *testing.T) {
	g := st.NewGate()
	defer g.Open()
	s := st.ServeOverloaded(t, st.Loop, &tine.Server{MaxConcurrentHandlers: 1, Handler: st.Echo, Admit: func(*tine.RequestCtx) tine.Admission {
		g.Wait()
		return tine.Admission{}
	}})
	first := s.Dial().Send(st.Get("/first"))
	st.Await(t, "Admit", g.Entered)
	s.Dial().Send(st.Get("/second")).Expect(503, "too many requests are in progress\n")
	g.Open()
	first.Expect(200, "/first")
}

func TestGoexitBeforeTheFirstRequestEndsItsConnection(t *testing.T) {
	st.EachDriverParallel(t, func(t *testing.T, d st.Driver) {
		closed := make(chan struct{})
		s := st.Serve(t, d, &tine.Server{Handler: st.Echo, ConnState: func(_ net.Conn, state tine.ConnState) {
			if state == tine.StateNew {
				runtime.Goexit()
			}
			close(closed)
		}})
		c := s.DialPlain()
		st.Await(t, "StateClosed", closed)
		c.ExpectClosed()
	})
}

func TestGoexitInAHookEndsOneConnection(t *testing.T) {
	for _, state := range []tine.ConnState{tine.StateActive, tine.StateIdle} {
		t.Run(state.String(), func(t *testing.T) {
			st.EachDriver(t, func(t *testing.T, d st.Driver) {
				var exited atomic.Bool
				s := st.Serve(t, d, &tine.Server{Handler: st.Echo, ConnState: func(_ net.Conn, now tine.ConnState) {
					if now == state && !exited.Swap(true) {
						runtime.Goexit()
					}
				}})
				c := s.Dial().Send(st.Get("/a"))
				if state == tine.StateIdle {
					c.Expect(200, "/a")
				}
				c.ExpectClosed()
				s.Dial().Send(st.Get("/b")).Expect(200, "/b")
				if lines := s.Log.Take(); len(lines) != 1 || !strings.Contains(lines[0], "Goexit") {
					t.Errorf("logged %q", lines)
				}
			})
		})
	}
}
