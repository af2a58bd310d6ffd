//nolint:bodyclose // it cannot follow a response through st.Must
package h2server_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"runtime"
	"strings"
	"sync"
	"testing"

	"golang.org/x/net/http2"

	"github.com/tinehttp/tine"
	st "github.com/tinehttp/tine/internal/servertest"
)

func TestBlockedStreamHoldsUpNoOther(t *testing.T) {
	st.EachDriver(t, func(t *testing.T, d st.Driver) {
		g := st.NewGate()
		defer g.Open()
		p := st.ServeHTTP2(t, d, &tine.Server{Handler: g.Handler}).DialHTTP2()
		// In one write, so that one goroutine finds them all.
		var frames bytes.Buffer
		direct := p.Framer
		p.Framer = http2.NewFramer(&frames, nil)
		before := p.Get("/before")
		blocked := p.Get("/wait")
		after := p.Get("/after")
		p.Framer = direct
		st.Must(frames.WriteTo(p.Conn))
		p.Expect(before, 200, "/before")
		p.Expect(after, 200, "/after")
		p.Expect(p.Get("/later"), 200, "/later")
		g.Open()
		p.Expect(blocked, 200, "/wait")
	})
}

func TestUnreadBodiesHoldUpNoOtherStream(t *testing.T) {
	g := st.NewGate()
	defer g.Open()
	s := st.ServeHTTP2(t, st.Loop, &tine.Server{StreamRequestBody: true, Handler: g.Handler})
	client := s.HTTP2Client()
	var stalled sync.WaitGroup
	defer stalled.Wait()
	for range 20 {
		stalled.Go(func() {
			st.Must(client.Post(s.URL("/wait"), "", bytes.NewReader(make([]byte, 200_000)))).Body.Close()
		})
		st.Await(t, "a handler", g.Entered)
	}
	resp := st.Must(client.Post(s.URL("/"), "", bytes.NewReader(make([]byte, 2<<20))))
	defer resp.Body.Close()
	if n := st.Must(io.Copy(io.Discard, resp.Body)); n != 2<<20+1 {
		t.Errorf("got %d bytes", n)
	}
	g.Open()
}

func TestEndlessDownloadSharesTheConnectionsWindow(t *testing.T) {
	p := st.ServeHTTP2(t, st.Loop, &tine.Server{Handler: func(ctx *tine.RequestCtx) {
		st.Echo(ctx)
		if string(ctx.Path()) == "/endless" {
			ctx.SetBodyStream(st.Zeros{}, -1)
		}
	}}).DialHTTP2(st.StreamWindow(1 << 30))
	endless := p.Stream(p.Get("/endless"))
	p.ReadUntil(func() bool { return len(endless.Body) == 65535 })
	small := p.Stream(p.Get("/small"))
	for round := 0; !small.Ended; round++ {
		if round == 1000 {
			t.Fatal("the download takes all of the window")
		}
		before := len(endless.Body) + len(small.Body)
		p.Check(p.WriteWindowUpdate(0, 100))
		p.ReadUntil(func() bool { return len(endless.Body)+len(small.Body) == before+100 })
	}
}

func TestHTTP2CancelsOnResetAndOnHangUp(t *testing.T) {
	st.EachDriver(t, func(t *testing.T, d st.Driver) {
		events := make(chan string, 4)
		p := st.ServeHTTP2(t, d, &tine.Server{Handler: func(ctx *tine.RequestCtx) {
			events <- "began"
			<-ctx.Done()
			events <- string(ctx.Path())
		}}).DialHTTP2()
		first := p.Get("/first")
		p.Get("/second")
		st.Await(t, "a handler", events)
		st.Await(t, "a handler", events)
		p.Check(p.WriteRSTStream(first, http2.ErrCodeCancel))
		if got := st.Await(t, "a cancellation", events); got != "/first" {
			t.Errorf("%s was cancelled", got)
		}
		p.Conn.Close()
		st.Await(t, "the other cancellation", events)
	})
}

func TestHTTP2FaultEndsOnlyItsStream(t *testing.T) {
	late := make(chan error, 1)
	s := st.ServeHTTP2(t, st.Loop, &tine.Server{Handler: func(ctx *tine.RequestCtx) {
		ctx.WriteString("start")
		switch string(ctx.Path()) {
		case "/panic":
			panic("oops")
		case "/goexit":
			runtime.Goexit()
		case "/cut":
			_ = ctx.Flush()
			panic("oops")
		case "/short":
			ctx.SetBodyStream(strings.NewReader("ab"), 3)
		case "/timeout":
			ctx.TimeoutErrorWithCode("late", tine.StatusRequestTimeout)
			go func() {
				<-ctx.Done()
				late <- ctx.Flush()
			}()
		case "/hijack":
			if _, err := ctx.HijackNow(); errors.Is(err, tine.ErrCannotHijack) {
				ctx.Hijack(func(net.Conn) { t.Error("hijacked") })
			}
		}
	}})
	p := s.DialHTTP2()
	p.Expect(p.Get("/panic"), 500, "internal")
	p.Expect(p.Get("/goexit"), 500, "internal")
	p.ExpectReset(p.Get("/cut"), http2.ErrCodeInternal)
	p.ExpectReset(p.Get("/short"), http2.ErrCodeInternal)
	p.Expect(p.Get("/timeout"), 408, "late")
	p.ExpectReset(p.Get("/hijack"), http2.ErrCodeHTTP11Required)
	p.Expect(p.Get("/"), 200, "start")
	if err := st.Await(t, "the late flush", late); !errors.Is(err, tine.ErrRequestEnded) {
		t.Errorf("the late flush returned %v", err)
	}
	if logged := s.Log.Take(); len(logged) != 4 || len(p.GoAways) > 0 {
		t.Errorf("logged %q, GOAWAY %v", logged, p.GoAways)
	}
}

func TestStreamsCountAsHandlers(t *testing.T) {
	g := st.NewGate()
	defer g.Open()
	s := st.ServeHTTP2(t, st.Loop, &tine.Server{Handler: g.Handler, MaxConcurrentHandlers: 2})
	p := s.DialHTTP2()
	for range 2 {
		p.Get("/wait")
		st.Await(t, "a handler", g.Entered)
	}
	p.Expect(p.Get("/"), 503, "too many")
	s.Log.Take()
}

func TestUploadsThatAreNotReadFreeTheirStreams(t *testing.T) {
	s := st.ServeHTTP2(t, st.Loop, &tine.Server{StreamRequestBody: true, Handler: func(ctx *tine.RequestCtx) { fmt.Fprint(ctx, "on ", ctx.ConnID()) }})
	client := s.HTTP2Client()
	client.Timeout = st.Timeout
	for range 300 {
		resp, err := client.Post(s.URL("/"), "", st.Zeros{})
		if err != nil {
			t.Fatal(err)
		}
		defer resp.Body.Close() // no sooner, since that would reset the stream
		st.ExpectText(t, resp.Body, "on 1")
	}
}

// A client opens the window as it gets data, so data that is kept back stops the other streams.
func TestBlockedObserverKeepsNoWindowFromOthers(t *testing.T) {
	const window, rest = 65535, 100
	st.EachDriver(t, func(t *testing.T, d st.Driver) {
		g := st.NewGate()
		defer g.Open()
		p := st.ServeHTTP2(t, d, &tine.Server{Handler: func(ctx *tine.RequestCtx) {
			if string(ctx.Path()) == "/observed" {
				ctx.AfterResponse(func(int, int64) { g.Wait() })
				ctx.Write(make([]byte, window+rest))
			} else {
				st.Echo(ctx)
			}
		}}).DialHTTP2(st.StreamWindow(1 << 20))
		observed := p.Get("/observed")
		p.ReadUntil(func() bool { return len(p.Stream(observed).Body) == window })
		other := p.Get("/other")
		p.ReadUntil(func() bool { return p.Stream(other).Status != "" })
		p.Check(p.WriteWindowUpdate(0, rest))
		p.ReadUntil(func() bool { return len(p.Stream(observed).Body) == window+rest })
		p.Check(p.WriteWindowUpdate(0, rest))
		p.Expect(other, 200, "/other")
		if p.Stream(observed).Ended {
			t.Error("the other stream has waited for the observer")
		}
	})
}
