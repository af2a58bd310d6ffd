//nolint:bodyclose // it cannot follow a response through must
package tine_test

import (
	"bufio"
	"bytes"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tinehttp/tine"
	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"
)

func TestHTTP2EchoesBodiesOfEverySizeAtOnce(t *testing.T) {
	onEachDriver(t, func(t *testing.T, d driver) {
		s := serveHTTP2(t, d, &tine.Server{Handler: echo})
		client := s.http2Client()
		var all sync.WaitGroup
		for i, size := range []int{0, 1, 100, 16 << 10, 16<<10 + 1, 32<<10 + 1, 65535, 65536, 300_000, 3 << 20} {
			for _, declared := range []bool{true, false} {
				all.Go(func() {
					body, path := make([]byte, size), fmt.Sprint("/", i)
					must(rand.NewChaCha8([32]byte{byte(i)}).Read(body))
					var reader io.Reader = bytes.NewReader(body)
					if !declared {
						reader = io.MultiReader(reader)
					}
					resp := must(client.Post(s.url(path), "", reader))
					defer resp.Body.Close()
					if got, err := io.ReadAll(resp.Body); err != nil || resp.ProtoMajor != 2 || string(got) != path+string(body) {
						t.Errorf("%d bytes over %s came back as %d, %v", size, resp.Proto, len(got), err)
					}
				})
			}
		}
		all.Wait()
	})
}

func TestWhichProtocolIsSpoken(t *testing.T) {
	protocol := func(ctx *tine.RequestCtx) { fmt.Fprintf(ctx, "%s %v", ctx.Request.Header.Protocol(), ctx.IsTLS()) }
	for want, listed := range map[string][]string{"HTTP/2.0 true": nil, "HTTP/1.1 true": {"http/1.1"}} {
		s := serve(t, overTLS, &tine.Server{Handler: protocol, TLSConfig: &tls.Config{NextProtos: listed}})
		resp := must(s.httpClient().Get(s.url("/")))
		expectText(t, resp.Body, want)
		resp.Body.Close()
	}
	serveFunc(t, onLoop, protocol).dial().send(http2.ClientPreface).expectRefusal(505, "HTTP/1.1")

	both := serveHTTP2(t, onLoop, &tine.Server{Handler: protocol})
	both.dial().send(get("/", "Connection: Upgrade, HTTP2-Settings", "Upgrade: h2c", "HTTP2-Settings: ")).expect(200, "HTTP/1.1 false")
	both.dial().send("GET / HTTP/1.1\r\n\r\n").expectRefusal(400, "Host")
	p := both.dialHTTP2()
	p.expect(p.get("/"), 200, "HTTP/2.0 false")
}

func TestHTTP2RequestAsTheHandlerSeesIt(t *testing.T) {
	p := serveHTTP2(t, onLoop, &tine.Server{Handler: func(ctx *tine.RequestCtx) {
		h := &ctx.Request.Header
		fmt.Fprintf(ctx, "%s %s %s|%s|%s|%s|%s|%d|%s", ctx.Method(), ctx.Host(), ctx.QueryArgs().Peek("q"), h.Peek("Cookie"),
			h.Peek("X-Padded"), ctx.PostBody(), h.PeekTrailer("Checksum"), ctx.ConnRequestNum(), ctx.RemoteIP())
	}}).dialHTTP2()
	p.expect(p.get("/"), 200, "GET test |||||1|127.0.0.1")
	id := p.open(false, request("PUT", "/?q=a+b", "cookie", "a=1", "x-padded", " v\t", "host", "TEST", "cookie", "b=2", "content-length", "4"))
	p.check(p.WriteDataPadded(id, false, []byte("body"), make([]byte, 9)))
	p.check(p.writeFields(id, true, []string{"checksum", "7"}))
	p.expect(id, 200, "PUT test a b|a=1; b=2|v|body|7|2|127.0.0.1")
}

func TestHTTP2ResponseFields(t *testing.T) {
	large := strings.Repeat("\xfe", 40_000)
	p := serveHTTP2(t, onLoop, &tine.Server{Handler: func(ctx *tine.RequestCtx) {
		h := &ctx.Response.Header
		h.Set("Link", "</a.css>")
		_ = ctx.EarlyHints()
		for _, name := range []string{"Connection", "Keep-Alive", "Upgrade", "TE", "Proxy-Connection"} {
			h.Set(name, "x")
		}
		h.Set("X-Split", " a\r\nset-cookie: b ")
		h.Set("X-Large", large)
		h.Set("Date", "today")
		_ = h.SetTrailer("X-Sum")
		h.Set("X-Sum", "7")
		ctx.WriteString("body")
	}}).dialHTTP2()
	want := []string{"link=</a.css>", "link=</a.css>", "x-split=a  set-cookie: b", "x-large=" + large, "date=today",
		"content-type=text/plain; charset=utf-8", "trailer=X-Sum", "x-sum=7"}
	for range 3 { // fields enter the table the second time
		var got []string
		for _, f := range p.expect(p.get("/"), 103200, "body").fields {
			got = append(got, f.Name+"="+f.Value)
		}
		if !slices.Equal(got, want) {
			t.Fatalf("got %.40q, want %.40q", got, want)
		}
	}
}

func TestHTTP2ResponsesWithoutABody(t *testing.T) {
	p := serveHTTP2(t, onLoop, &tine.Server{Handler: func(ctx *tine.RequestCtx) {
		ctx.SetStatusCode(ctx.QueryArgs().GetUintOrZero("status"))
		ctx.WriteString("body")
	}}).dialHTTP2()
	head := p.expect(p.open(true, request("HEAD", "/?status=200")), 200, "")
	if !slices.ContainsFunc(head.fields, func(f hpack.HeaderField) bool { return f.Name == "content-length" && f.Value == "4" }) {
		t.Errorf("HEAD got %v", head.fields)
	}
	for _, a := range []*answer{head, p.expect(p.get("/?status=204"), 204, ""), p.expect(p.get("/?status=304"), 304, "")} {
		if a.body != "" {
			t.Errorf("a %s has the body %q", a.status, a.body)
		}
	}
}

func TestHTTP2StreamsBothWaysAtOnce(t *testing.T) {
	onEachDriver(t, func(t *testing.T, d driver) {
		s := serveHTTP2(t, d, &tine.Server{StreamRequestBody: true, Handler: func(ctx *tine.RequestCtx) {
			_ = ctx.Flush()
			for lines := bufio.NewScanner(ctx.RequestBodyStream()); lines.Scan(); _ = ctx.Flush() {
				ctx.Write(lines.Bytes())
			}
			_ = ctx.Response.Header.SetTrailer("X-Late")
			ctx.Response.Header.Set("X-Late", "yes")
		}})
		r, w := io.Pipe()
		resp := must(s.http2Client().Post(s.url("/"), "", r))
		defer resp.Body.Close()
		for _, line := range []string{"one", "two"} {
			fmt.Fprintln(w, line)
			expectText(t, resp.Body, line)
		}
		w.Close()
		if rest, err := io.ReadAll(resp.Body); len(rest) > 0 || err != nil || resp.Trailer.Get("X-Late") != "yes" {
			t.Errorf("the end was %q, %v, with the trailer %v", rest, err, resp.Trailer)
		}
	})
}

func TestHTTP2AsksForABodyOnlyIfItIsAdmitted(t *testing.T) {
	p := serveHTTP2(t, onLoop, &tine.Server{Handler: echo, Admit: func(ctx *tine.RequestCtx) tine.Admission {
		return tine.Admission{Refuse: string(ctx.Path()) == "/no"}
	}}).dialHTTP2()
	id := p.open(false, request("POST", "/no", "expect", "100-continue"))
	refused := p.expect(id, 403, "")
	if p.until(func() bool { return len(p.pings) > 0 }); refused.reset != nil {
		t.Error("the reset came with the response, which makes some clients drop that")
	}
	p.check(p.WritePing(true, p.pings[0]))
	if p.until(func() bool { return refused.reset != nil }); *refused.reset != http2.ErrCodeNo {
		t.Errorf("the rest of the request was declined with %v", *refused.reset)
	}
	p.check(p.WriteData(id, false, []byte("on the wire already")))
	p.check(p.writeFields(id, true, []string{"x", "y"}))

	id = p.open(false, request("POST", "/yes", "expect", "100-Continue"))
	p.until(func() bool { return p.of(id).status == "100" })
	p.check(p.WriteData(id, true, []byte("!")))
	p.expect(id, 100200, "/yes!")
}

// Nothing reaches a handler that a proxy could pass on as ambiguous HTTP/1.1.
func TestHTTP2RefusesWhatHTTP1Would(t *testing.T) {
	const malformed = 0
	p := serveHTTP2(t, onLoop, &tine.Server{MaxRequestBodySize: 10, MaxHeaderBytes: 20_000, Handler: func(ctx *tine.RequestCtx) {
		if string(ctx.Path()) != "/fine" {
			t.Errorf("the handler got %q", ctx.Request.Header.Header())
		}
	}}).dialHTTP2()
	for name, c := range map[string]struct {
		fields []string
		body   string
		status int
	}{
		"line break in a value":  {request("GET", "/", "x", "a\r\ntransfer-encoding: chunked"), "", malformed},
		"LF in a value":          {request("GET", "/", "x", "a\ny: b"), "", malformed},
		"line break in the path": {request("GET", "/ HTTP/1.1\r\nx: y"), "", malformed},
		"colon in a name":        {request("GET", "/", "x: y", "z"), "", malformed},
		"upper case in a name":   {request("GET", "/", "X", "y"), "", malformed},
		"empty name":             {request("GET", "/", "", "y"), "", malformed},
		"space in the method":    {request("GET /admin", "/"), "", malformed},
		"URL for a path":         {request("GET", "http://other/"), "", malformed},
		"transfer-encoding":      {request("POST", "/", "transfer-encoding", "chunked"), "0\r\n\r\n", malformed},
		"another host":           {request("GET", "/", "host", "other"), "", malformed},
		"body over its length":   {request("POST", "/", "content-length", "1"), "ab", malformed},
		"body under its length":  {request("POST", "/", "content-length", "3"), "ab", malformed},
		"length and no body":     {request("POST", "/", "content-length", "3"), "", malformed},
		"space in the path":      {request("GET", "/a b"), "", 400},
		"version in the path":    {request("GET", "/a HTTP/1.1"), "", 400},
		"control in a value":     {request("GET", "/", "x", "\x01"), "", 400},
		"two lengths":            {request("POST", "/", "content-length", "1", "content-length", "2"), "ab", 400},
		"signed length":          {request("POST", "/", "content-length", "+2"), "ab", 400},
		"no host":                {[]string{":method", "GET", ":scheme", "https", ":path", "/"}, "", 400},
		"user in the authority":  {[]string{":method", "GET", ":scheme", "https", ":authority", "u@test", ":path", "/"}, "", 400},
		"unknown expectation":    {request("GET", "/", "expect", "more"), "", 417},
		"long path":              {request("GET", "/"+strings.Repeat("a", 30_000)), "", 414},
		"large field":            {request("GET", "/", "x", strings.Repeat("a", 30_000), "y", "z"), "", 431},
		"large cookies":          {request("GET", "/", "cookie", strings.Repeat("a", 15_000), "cookie", strings.Repeat("b", 15_000)), "", 431},
		"large declared body":    {request("POST", "/", "content-length", "11"), "01234567890", 413},
		"large body":             {request("POST", "/"), "01234567890", 413},
	} {
		id := p.open(c.body == "", c.fields)
		if c.body != "" {
			p.check(p.WriteData(id, true, []byte(c.body)))
		}
		a := p.outcome(id)
		if (c.status == malformed && (a.ended || *a.reset != http2.ErrCodeProtocol)) || (c.status != malformed && a.status != fmt.Sprint(c.status)) {
			t.Errorf("%s: got %+v, want %d", name, a, c.status)
		}
		p.expect(p.get("/fine"), 200, "")
	}
}

func TestBlockedStreamHoldsUpNoOther(t *testing.T) {
	onEachDriver(t, func(t *testing.T, d driver) {
		g := newGate()
		defer g.open()
		p := serveHTTP2(t, d, &tine.Server{Handler: g.handler}).dialHTTP2()
		// In one write, so that one goroutine finds them all.
		var frames bytes.Buffer
		direct := p.Framer
		p.Framer = http2.NewFramer(&frames, nil)
		before, blocked, after := p.get("/before"), p.get("/wait"), p.get("/after")
		p.Framer = direct
		must(frames.WriteTo(p.conn))
		p.expect(before, 200, "/before")
		p.expect(after, 200, "/after")
		p.expect(p.get("/later"), 200, "/later")
		g.open()
		p.expect(blocked, 200, "/wait")
	})
}

func TestUnreadBodiesHoldUpNoOtherStream(t *testing.T) {
	g := newGate()
	defer g.open()
	s := serveHTTP2(t, onLoop, &tine.Server{StreamRequestBody: true, Handler: g.handler})
	client := s.http2Client()
	var stalled sync.WaitGroup
	defer stalled.Wait()
	for range 20 {
		stalled.Go(func() {
			must(client.Post(s.url("/wait"), "", bytes.NewReader(make([]byte, 200_000)))).Body.Close()
		})
		await(t, "a handler", g.entered)
	}
	resp := must(client.Post(s.url("/"), "", bytes.NewReader(make([]byte, 2<<20))))
	defer resp.Body.Close()
	if n := must(io.Copy(io.Discard, resp.Body)); n != 2<<20+1 {
		t.Errorf("got %d bytes", n)
	}
	g.open()
}

func TestEndlessDownloadSharesTheConnectionsWindow(t *testing.T) {
	p := serveHTTP2(t, onLoop, &tine.Server{Handler: func(ctx *tine.RequestCtx) {
		if echo(ctx); string(ctx.Path()) == "/endless" {
			ctx.SetBodyStream(zeros{}, -1)
		}
	}}).dialHTTP2(streamWindow(1 << 30))
	endless := p.of(p.get("/endless"))
	p.until(func() bool { return len(endless.body) == 65535 })
	small := p.of(p.get("/small"))
	for round := 0; !small.ended; round++ {
		if round == 1000 {
			t.Fatal("the download takes all of the window")
		}
		before := len(endless.body) + len(small.body)
		p.check(p.WriteWindowUpdate(0, 100))
		p.until(func() bool { return len(endless.body)+len(small.body) == before+100 })
	}
}

func TestHTTP2CancelsOnResetAndOnHangUp(t *testing.T) {
	onEachDriver(t, func(t *testing.T, d driver) {
		events := make(chan string, 4)
		p := serveHTTP2(t, d, &tine.Server{Handler: func(ctx *tine.RequestCtx) {
			events <- "began"
			<-ctx.Done()
			events <- string(ctx.Path())
		}}).dialHTTP2()
		first := p.get("/first")
		p.get("/second")
		await(t, "a handler", events)
		await(t, "a handler", events)
		p.check(p.WriteRSTStream(first, http2.ErrCodeCancel))
		if got := await(t, "a cancellation", events); got != "/first" {
			t.Errorf("%s was cancelled", got)
		}
		p.conn.Close()
		await(t, "the other cancellation", events)
	})
}

func TestHTTP2FaultEndsOnlyItsStream(t *testing.T) {
	late := make(chan error, 1)
	s := serveHTTP2(t, onLoop, &tine.Server{Handler: func(ctx *tine.RequestCtx) {
		switch ctx.WriteString("start"); string(ctx.Path()) {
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
	p := s.dialHTTP2()
	p.expect(p.get("/panic"), 500, "internal")
	p.expect(p.get("/goexit"), 500, "internal")
	p.expectReset(p.get("/cut"), http2.ErrCodeInternal)
	p.expectReset(p.get("/short"), http2.ErrCodeInternal)
	p.expect(p.get("/timeout"), 408, "late")
	p.expectReset(p.get("/hijack"), http2.ErrCodeHTTP11Required)
	p.expect(p.get("/"), 200, "start")
	if err := await(t, "the late flush", late); !errors.Is(err, tine.ErrRequestEnded) {
		t.Errorf("the late flush returned %v", err)
	}
	if logged := s.log.take(); len(logged) != 4 || len(p.goAways) > 0 {
		t.Errorf("logged %q, GOAWAY %v", logged, p.goAways)
	}
}

func TestHTTP2DrainsInTwoSteps(t *testing.T) {
	onEachDriver(t, func(t *testing.T, d driver) {
		g := newGate()
		defer g.open()
		s := serveHTTP2(t, d, &tine.Server{Handler: g.handler})
		p := s.dialHTTP2()
		held := p.get("/wait")
		await(t, "the handler", g.entered)
		stopped := make(chan error, 1)
		go func() { stopped <- s.shutdown() }()

		p.until(func() bool { return len(p.pings) > 0 })
		onTheWire := p.get("/on-the-wire")
		p.check(p.WritePing(true, p.pings[0]))
		p.until(func() bool { return len(p.goAways) == 2 })
		if want := []goAway{{1<<31 - 1, http2.ErrCodeNo}, {onTheWire, http2.ErrCodeNo}}; !slices.Equal(p.goAways, want) {
			t.Errorf("GOAWAY %v, want %v", p.goAways, want)
		}
		tooLate := p.open(false, request("POST", "/too-late"))
		p.check(p.WriteData(tooLate, true, []byte("x")))
		p.expect(onTheWire, 200, "/on-the-wire")
		g.open()
		p.expect(held, 200, "/wait")
		p.expectEnd(http2.ErrCodeNo)
		if err := await(t, "Shutdown", stopped); err != nil || p.of(tooLate).status != "" {
			t.Errorf("Shutdown: %v; the request after the last got %+v", err, p.of(tooLate))
		}
	})
}

func TestConnectionCloseEndsHTTP2Gracefully(t *testing.T) {
	s := serveHTTP2(t, onLoop, &tine.Server{Handler: func(ctx *tine.RequestCtx) {
		ctx.SetConnectionClose()
		fmt.Fprint(ctx, ctx.ConnID())
	}})
	client := s.http2Client()
	for _, want := range []string{"1", "2"} {
		resp := must(client.Get(s.url("/")))
		expectText(t, resp.Body, want)
		resp.Body.Close()
	}
}

func TestHTTP2ConnectionStates(t *testing.T) {
	onEachDriver(t, func(t *testing.T, d driver) {
		states := make(chan tine.ConnState, 16)
		p := serveHTTP2(t, d, &tine.Server{Handler: echo, ConnState: func(_ net.Conn, state tine.ConnState) { states <- state }}).dialHTTP2()
		p.expect(p.get("/"), 200, "/")
		p.conn.Close()
		for _, want := range []tine.ConnState{tine.StateNew, tine.StateActive, tine.StateIdle, tine.StateActive, tine.StateIdle, tine.StateClosed} {
			if got := await(t, "a state", states); got != want {
				t.Fatalf("got %v, want %v", got, want)
			}
		}
	})
}

func TestHTTP2IsIdleOnlyOnceTheResponseHasLeft(t *testing.T) {
	var answered atomic.Bool
	p := serveHTTP2(t, onLoop, &tine.Server{
		Handler: func(ctx *tine.RequestCtx) { answered.Store(true); echo(ctx) },
		ConnState: func(conn net.Conn, state tine.ConnState) {
			if state == tine.StateIdle && answered.Load() {
				conn.Close()
			}
		},
	}).dialHTTP2()
	p.expect(p.get("/only"), 200, "/only")
}

func TestHTTP2Timeouts(t *testing.T) {
	const short = 150 * time.Millisecond
	onEachDriverAtOnce(t, func(t *testing.T, d driver) {
		stalling := serveHTTP2(t, d, &tine.Server{Handler: echo, StallTimeout: short}).dialHTTP2(streamWindow(0))
		upload := stalling.open(false, request("POST", "/"))
		stalling.expectReset(stalling.get("/window-never-opens"), http2.ErrCodeCancel)
		stalling.until(func() bool { return stalling.of(upload).status == "408" })

		idle := serveHTTP2(t, d, &tine.Server{Handler: echo, IdleTimeout: short}).dialHTTP2()
		idle.expectEnd(http2.ErrCodeNo)

		slow := serveHTTP2(t, d, &tine.Server{Handler: echo, ReadHeaderTimeout: 10 * short}).dialHTTP2()
		slow.check(slow.WriteHeaders(http2.HeadersFrameParam{StreamID: 1, BlockFragment: slow.encode(request("GET", "/"))}))
		slow.expectEnd(http2.ErrCodeNo)
	})
}

func TestUploadThatWaitsBehindAnotherHasNotStalled(t *testing.T) {
	t.Parallel()
	const stall = 500 * time.Millisecond
	p := serveHTTP2(t, onLoop, &tine.Server{Handler: echo, StallTimeout: stall}).dialHTTP2()
	first, second := p.open(false, request("POST", "/first")), p.open(false, request("POST", "/second"))
	for start := time.Now(); time.Since(start) < 3*stall; time.Sleep(stall / 25) { // a slow link
		p.check(p.WriteData(first, false, make([]byte, 100)))
	}
	p.check(p.WriteData(first, true, nil))
	p.check(p.WriteData(second, true, nil))
	p.expect(first, 200, "/first")
	p.expect(second, 200, "/second")
}

func TestStreamsCountAsHandlers(t *testing.T) {
	g := newGate()
	defer g.open()
	s := serveHTTP2(t, onLoop, &tine.Server{Handler: g.handler, MaxConcurrentHandlers: 2})
	p := s.dialHTTP2()
	for range 2 {
		p.get("/wait")
		await(t, "a handler", g.entered)
	}
	p.expect(p.get("/"), 503, "too many")
	s.log.take()
}
