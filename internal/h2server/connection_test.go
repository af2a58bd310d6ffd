//nolint:bodyclose // it cannot follow a response through st.Must
package h2server_test

import (
	"crypto/tls"
	"fmt"
	"net"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/net/http2"

	"github.com/tinehttp/tine"
	st "github.com/tinehttp/tine/internal/servertest"
	"github.com/tinehttp/tine/internal/worker"
)

func TestWhichProtocolIsSpoken(t *testing.T) {
	protocol := func(ctx *tine.RequestCtx) { fmt.Fprintf(ctx, "%s %v", ctx.Request.Header.Protocol(), ctx.IsTLS()) }
	for want, listed := range map[string][]string{"HTTP/2.0 true": nil, "HTTP/1.1 true": {"http/1.1"}} {
		s := st.Serve(t, st.LoopTLS, &tine.Server{Handler: protocol, TLSConfig: &tls.Config{NextProtos: listed}})
		resp := st.Must(s.HTTPClient().Get(s.URL("/")))
		st.ExpectText(t, resp.Body, want)
		resp.Body.Close()
	}
	st.ServeFunc(t, st.Loop, protocol).Dial().Send(http2.ClientPreface).ExpectLast(505, "HTTP/1.1")

	both := st.ServeHTTP2(t, st.Loop, &tine.Server{Handler: protocol})
	both.Dial().Send(st.Get("/", "Connection: Upgrade, HTTP2-Settings", "Upgrade: h2c", "HTTP2-Settings: ")).Expect(200, "HTTP/1.1 false")
	both.Dial().Send("GET / HTTP/1.1\r\n\r\n").ExpectLast(400, "Host")
	p := both.DialHTTP2()
	p.Expect(p.Get("/"), 200, "HTTP/2.0 false")
}

func TestHTTP2DrainsInTwoSteps(t *testing.T) {
	st.EachDriver(t, func(t *testing.T, d st.Driver) {
		g := st.NewGate()
		defer g.Open()
		s := st.ServeHTTP2(t, d, &tine.Server{Handler: g.Handler})
		p := s.DialHTTP2()
		held := p.Get("/wait")
		st.Await(t, "the handler", g.Entered)
		stopped := make(chan error, 1)
		go func() { stopped <- s.Drain() }()

		p.ReadUntil(func() bool { return len(p.Pings) > 0 })
		onTheWire := p.Get("/on-the-wire")
		p.Check(p.WritePing(true, p.Pings[0]))
		p.ReadUntil(func() bool { return len(p.GoAways) == 2 })
		if want := []st.GoAway{{LastID: 1<<31 - 1, Code: http2.ErrCodeNo}, {LastID: onTheWire, Code: http2.ErrCodeNo}}; !slices.Equal(p.GoAways, want) {
			t.Errorf("GOAWAY %v, want %v", p.GoAways, want)
		}
		tooLate := p.Open(false, st.H2Request("POST", "/too-late"))
		p.Check(p.WriteData(tooLate, true, []byte("x")))
		p.Expect(onTheWire, 200, "/on-the-wire")
		g.Open()
		p.Expect(held, 200, "/wait")
		p.ExpectGoAway(http2.ErrCodeNo)
		if err := st.Await(t, "Shutdown", stopped); err != nil || p.Stream(tooLate).Status != "" {
			t.Errorf("Shutdown: %v; the request after the last got %+v", err, p.Stream(tooLate))
		}
	})
}

func TestConnectionCloseEndsHTTP2Gracefully(t *testing.T) {
	s := st.ServeHTTP2(t, st.Loop, &tine.Server{Handler: func(ctx *tine.RequestCtx) {
		ctx.SetConnectionClose()
		fmt.Fprint(ctx, ctx.ConnID())
	}})
	client := s.HTTP2Client()
	for _, want := range []string{"1", "2"} {
		resp := st.Must(client.Get(s.URL("/")))
		st.ExpectText(t, resp.Body, want)
		resp.Body.Close()
	}
}

func TestHTTP2ConnectionStates(t *testing.T) {
	st.EachDriver(t, func(t *testing.T, d st.Driver) {
		states := make(chan tine.ConnState, 16)
		p := st.ServeHTTP2(t, d, &tine.Server{Handler: st.Echo, ConnState: func(_ net.Conn, state tine.ConnState) { states <- state }}).DialHTTP2()
		p.Expect(p.Get("/"), 200, "/")
		p.Conn.Close()
		for _, want := range []tine.ConnState{tine.StateNew, tine.StateActive, tine.StateIdle, tine.StateActive, tine.StateIdle, tine.StateClosed} {
			if got := st.Await(t, "a state", states); got != want {
				t.Fatalf("got %v, want %v", got, want)
			}
		}
	})
}

func TestHTTP2IsIdleOnlyOnceTheResponseHasLeft(t *testing.T) {
	var answered atomic.Bool
	p := st.ServeHTTP2(t, st.Loop, &tine.Server{
		Handler: func(ctx *tine.RequestCtx) {
			answered.Store(true)
			st.Echo(ctx)
		},
		ConnState: func(conn net.Conn, state tine.ConnState) {
			if state == tine.StateIdle && answered.Load() {
				conn.Close()
			}
		},
	}).DialHTTP2()
	p.Expect(p.Get("/only"), 200, "/only")
}

// A client writes while it reads, and most give up on a connection when a write fails.
func TestDrainWaitsForAClientThatIsStillReading(t *testing.T) {
	st.EachDriverParallel(t, func(t *testing.T, d st.Driver) {
		g := st.NewGate()
		defer g.Open()
		s := st.ServeHTTP2(t, d, &tine.Server{Handler: func(ctx *tine.RequestCtx) {
			g.Wait()
			ctx.Write(make([]byte, 40<<10))
		}})
		p := s.DialHTTP2()
		id := p.Get("/")
		st.Await(t, "the handler", g.Entered)
		go s.Drain() //nolint:errcheck // the cleanup of Serve repeats it
		p.ReadUntil(func() bool { return len(p.Pings) > 0 })
		p.Check(p.WritePing(true, p.Pings[0]))
		g.Open()
		for !p.Stream(id).Ended {
			p.Check(p.ReadNext())
			time.Sleep(400 * time.Millisecond) // it is busy with the frame
			p.Check(p.WriteWindowUpdate(0, 100))
		}
		p.ExpectGoAway(http2.ErrCodeNo)
	})
}

func TestOnlyATimeoutResponsesOwnCloseEndsAnHTTP2Connection(t *testing.T) {
	for _, closes := range []bool{false, true} {
		p := st.ServeHTTP2(t, st.Loop, &tine.Server{Handler: func(ctx *tine.RequestCtx) {
			var resp tine.Response
			if closes {
				resp.SetConnectionClose()
			}
			ctx.TimeoutErrorWithResponse(&resp)
		}}).DialHTTP2()
		p.Expect(p.Get("/"), 200, "")
		p.Sync()
		if (len(p.GoAways) > 0) != closes {
			t.Errorf("closes is %v, and got GOAWAY %v", closes, p.GoAways)
		}
		p.Conn.Close()
	}
}

func TestOnlyAnErrorHandlersOwnCloseEndsAnHTTP2Connection(t *testing.T) {
	for _, closes := range []bool{false, true} {
		p := st.ServeHTTP2(t, st.Loop, &tine.Server{
			Handler: func(*tine.RequestCtx) {}, MaxRequestBodySize: 1,
			ErrorHandler: func(ctx *tine.RequestCtx, _ error) {
				if closes {
					ctx.SetConnectionClose()
				}
			},
		}).DialHTTP2()
		p.Expect(p.Open(false, st.H2Request("POST", "/", "content-length", "2")), 413, "")
		p.Sync()
		if (len(p.GoAways) > 0) != closes {
			t.Errorf("closes is %v, and got GOAWAY %v", closes, p.GoAways)
		}
		p.Conn.Close()
	}
}

// This test is not parallel, because a worker's drain is the whole process's.
func TestReplacedWorkerWaitsForSlowHTTP2Clients(t *testing.T) {
	t.Run("loop", func(t *testing.T) { checkReplacedWorker(t, st.Loop) })
	t.Run("memory", func(t *testing.T) {
		st.WithFakeTime(t, func(t *testing.T) { checkReplacedWorker(t, st.Memory) })
	})
}

func checkReplacedWorker(t *testing.T, d st.Driver) {
	steps := worker.PrepareDrain()
	defer steps.End()
	s := st.ServeHTTP2(t, d, &tine.Server{Handler: func(ctx *tine.RequestCtx) { ctx.WriteString("ok") }})
	used := s.DialHTTP2()
	unused := s.DialHTTP2()
	mute := s.DialHTTP2()
	used.Expect(used.Get("/"), 200, "ok")
	unused.Sync()
	mute.Sync()

	steps.Begin()
	ended := make(chan error, 1)
	go func() { ended <- s.Drain() }()
	time.Sleep(1300 * time.Millisecond) // longer than a stop waits for either
	for _, p := range []*st.H2Client{used, unused} {
		p.Expect(p.Get("/"), 200, "ok")
	}
	steps.CloseIdle()
	for _, p := range []*st.H2Client{used, unused, mute} {
		p.ExpectGoAway(http2.ErrCodeNo)
	}
	if err := st.Await(t, "Shutdown", ended); err != nil {
		t.Error(err)
	}
}
