package tine_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"runtime"
	"testing"
	"time"

	"github.com/tinehttp/tine"
	st "github.com/tinehttp/tine/internal/servertest"
)

func TestHijackNowOutlivesTheHandler(t *testing.T) {
	st.EachDriver(t, func(t *testing.T, d st.Driver) {
		s := st.ServeFunc(t, d, func(ctx *tine.RequestCtx) {
			ended := ctx.Context().Done()
			ctx.WriteString("never sent")
			conn := st.Must(ctx.HijackNow())
			_, again := ctx.HijackNow()
			fmt.Fprint(conn, ctx.Hijacked(), ctx.Context().Err(), errors.Is(again, tine.ErrRequestEnded), errors.Is(ctx.Flush(), tine.ErrRequestEnded))
			go func() {
				defer conn.Close()
				<-ended
				_, _ = io.CopyN(conn, conn, int64(len("earlylate")))
			}()
		})
		c := s.Dial().Send(st.Get("/") + "early")
		st.ExpectText(t, c.R, "true <nil> true trueearly")
		if err := s.Drain(); err != nil {
			t.Fatal(err)
		}
		st.ExpectText(t, c.Send("late").R, "late")
		c.ExpectClosed()
	})
}

func TestADrainWaitsForHijackAwaited(t *testing.T) {
	st.EachDriver(t, func(t *testing.T, d st.Driver) {
		s := st.ServeFunc(t, d, func(ctx *tine.RequestCtx) {
			ctx.HijackAwaited(func(conn net.Conn) {
				<-ctx.Draining()
				fmt.Fprint(conn, "goodbye")
				_, _ = io.Copy(conn, conn)
			})
		})
		c := s.Dial().Send(st.Get("/"))
		c.Expect(200, "")
		limit, expire := context.WithCancel(t.Context())
		result := make(chan error, 1)
		go func() { result <- s.Shutdown(limit) }()
		st.ExpectText(t, c.R, "goodbye")
		for range 20 {
			st.ExpectText(t, c.Send("still here").R, "still here")
		}
		expire()
		if err := st.Await(t, "Shutdown", result); !errors.Is(err, context.Canceled) {
			t.Errorf("Shutdown did not wait: %v", err)
		}
		c.ExpectClosed()
	})
}

func TestADrainWaitsForHijackAwaitedAfterAHalfClose(t *testing.T) {
	st.EachDriver(t, func(t *testing.T, d st.Driver) {
		g := st.NewGate()
		s := st.ServeFunc(t, d, func(ctx *tine.RequestCtx) {
			ctx.HijackAwaited(func(net.Conn) { g.Wait() })
			<-ctx.Context().Done()
		})
		defer g.Open()
		s.Dial().Send(st.Get("/")).HalfClose().Expect(200, "")
		limit, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
		defer cancel()
		if err := s.Shutdown(limit); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("Shutdown did not wait: %v", err)
		}
	})
}

func TestHijack(t *testing.T) {
	st.EachDriver(t, func(t *testing.T, d st.Driver) {
		s := st.Serve(t, d, &tine.Server{IdleTimeout: time.Millisecond, Handler: func(ctx *tine.RequestCtx) {
			if ctx.QueryArgs().Has("watch") {
				_ = ctx.Context()
			}
			ctx.SetStatusCode(tine.StatusSwitchingProtocols)
			ctx.Response.Header.Set("Connection", "Upgrade")
			ctx.HijackSetNoResponse(ctx.QueryArgs().Has("silent"))
			ctx.Hijack(func(conn net.Conn) {
				fmt.Fprint(conn, string(ctx.Path()), ctx.Context().Err())
				_, _ = io.Copy(conn, conn)
				fmt.Fprint(conn, "bye")
			})
		}})
		var clients []*st.Client
		for _, query := range []string{"", "watch", "silent"} {
			c := s.Dial().Send(st.Get("/a?"+query) + "early")
			if query != "silent" {
				if resp := c.ReceiveHead("GET"); resp.StatusCode != http.StatusSwitchingProtocols || resp.Header.Get("Connection") != "Upgrade" {
					t.Fatalf("got %d %v", resp.StatusCode, resp.Header)
				}
			}
			st.ExpectText(t, c.R, "/a<nil>early")
			clients = append(clients, c)
		}
		if err := s.Drain(); err != nil {
			t.Fatal(err)
		}
		for _, c := range clients {
			st.ExpectText(t, c.Send("late").HalfClose().R, "latebye")
			c.ExpectClosed()
		}
	})
}

func TestHijackedConnectionCanBeHalfClosed(t *testing.T) {
	st.EachDriver(t, func(t *testing.T, d st.Driver) {
		rest := make(chan string, 1)
		c := st.ServeFunc(t, d, func(ctx *tine.RequestCtx) {
			ctx.Hijack(func(conn net.Conn) {
				_ = conn.(interface{ CloseWrite() error }).CloseWrite()
				got, _ := io.ReadAll(conn)
				rest <- string(got)
			})
		}).Dial()
		c.Send(st.Get("/")+"early").Expect(200, "")
		if _, err := c.R.ReadByte(); !errors.Is(err, io.EOF) {
			t.Errorf("got %v, want the end", err)
		}
		c.Send("late").HalfClose()
		if got := st.Await(t, "the hijacker", rest); got != "earlylate" {
			t.Errorf("the hijacker read %q", got)
		}
	})
}

func TestFailureAfterHijackNowLeavesLaterRequestsTheirCancellation(t *testing.T) {
	for name, fail := range map[string]tine.RequestHandler{
		"panic": func(*tine.RequestCtx) { panic("after the hijack") },
		"Abort": (*tine.RequestCtx).Abort,
	} {
		t.Run(name, func(t *testing.T) {
			defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1)) // so that the same RequestCtx comes round again
			st.EachDriver(t, func(t *testing.T, d st.Driver) {
				cancelled := make(chan bool, 1)
				s := st.ServeFunc(t, d, func(ctx *tine.RequestCtx) {
					switch string(ctx.Path()) {
					case "/hijack":
						defer st.Must(ctx.HijackNow()).Close()
						fail(ctx)
					case "/poll":
						select {
						case <-ctx.Context().Done():
							cancelled <- true
						case <-time.After(st.Timeout / 10):
							cancelled <- false
						}
					}
				})
				c := s.Dial()
				for range 120 { // enough for the server to begin reuse
					c.Send(st.Get("/")).Expect(200, "")
				}
				c.Close()
				for range 3 {
					s.Dial().Send(st.Get("/hijack")).ExpectClosed()
					s.Dial().Send(st.Get("/poll")).HalfClose()
					if !<-cancelled {
						t.Fatal("the context of a client that has gone stays open")
					}
				}
				_ = s.Drain() // the cleanup of Serve repeats it
				s.Log.Take()
			})
		})
	}
}

func TestGoexitAfterHijackNowLeavesTheConnectionOpen(t *testing.T) {
	st.EachDriver(t, func(t *testing.T, d st.Driver) {
		taken := make(chan net.Conn, 1)
		s := st.ServeFunc(t, d, func(ctx *tine.RequestCtx) {
			taken <- st.Must(ctx.HijackNow())
			runtime.Goexit()
		})
		c := s.Dial().Send(st.Get("/"))
		conn := st.Await(t, "the hijack", taken)
		if err := s.Drain(); err != nil || len(s.Log.Take()) != 1 {
			t.Errorf("Shutdown gave %v, or the Goexit was not logged once", err)
		}
		fmt.Fprint(conn, "still open")
		conn.Close()
		st.ExpectText(t, c.R, "still open")
		c.ExpectClosed()
	})
}

// Either the timeout's response or the hijacker gets the connection, never both.
func TestHijackNowMayCrossATimeout(t *testing.T) {
	st.EachDriverParallel(t, func(t *testing.T, d st.Driver) {
		hijacked := make(chan bool)
		s := st.ServeFunc(t, d, func(ctx *tine.RequestCtx) {
			begun := make(chan struct{})
			go func() {
				close(begun)
				conn, err := ctx.HijackNow()
				if err == nil {
					_, _ = io.WriteString(conn, "HTTP/1.1 200 OK\r\nContent-Length: 4\r\nConnection: close\r\n\r\nmine")
					conn.Close()
				}
				hijacked <- err == nil
			}()
			<-begun
			ctx.TimeoutError("too slow")
		})
		for range 50 {
			c := s.Dial().Send(st.Get("/"))
			if st.Await(t, "HijackNow", hijacked) {
				c.ExpectLast(200, "mine")
			} else {
				c.ExpectLast(503, "too slow")
			}
		}
	})
}
