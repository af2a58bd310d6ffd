package fasthttp_test

import (
	"bufio"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/valyala/fasthttp"
	"github.com/valyala/fasthttp/fasthttputil"
)

const (
	wireGet  = "GET / HTTP/1.1\r\nHost: h\r\n\r\n"
	wirePost = "POST /?k=query HTTP/1.1\r\nHost: h\r\n"
)

func sayOK(ctx *fasthttp.RequestCtx) { ctx.WriteString("ok") }

// startServer serves s on loopback, on a listener that the program made, as a framework does.
func startServer(t *testing.T, s *fasthttp.Server, serve func(net.Listener) error) (addr string) {
	t.Helper()
	ln, err := net.Listen("tcp4", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	if s.Handler == nil {
		s.Handler = sayOK
	}
	served := make(chan error)
	go func() { served <- serve(ln) }()
	t.Cleanup(func() {
		ln.Close()
		if err := <-served; err != nil {
			t.Errorf("Serve: %v", err)
		}
	})
	return ln.Addr().String()
}

type wirePeer struct {
	t *testing.T
	net.Conn
	r *bufio.Reader
}

func newPeer(t *testing.T, conn net.Conn, err error) *wirePeer {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	_ = conn.SetDeadline(time.Now().Add(8 * time.Second))
	return &wirePeer{t, conn, bufio.NewReader(conn)}
}

func dialPeer(t *testing.T, addr string) *wirePeer {
	t.Helper()
	conn, err := net.Dial("tcp", addr)
	return newPeer(t, conn, err)
}

func peerOf(t *testing.T, s *fasthttp.Server) *wirePeer {
	t.Helper()
	return dialPeer(t, startServer(t, s, s.Serve))
}

// ask sends wire and checks the next response. An empty body stands for any.
func (p *wirePeer) ask(wire string, status int, body string) (header http.Header, closes bool) {
	p.t.Helper()
	fmt.Fprint(p, wire)
	resp, err := http.ReadResponse(p.r, nil)
	if err != nil {
		p.t.Fatal(err)
	}
	defer resp.Body.Close()
	got, err := io.ReadAll(resp.Body)
	if err != nil || resp.StatusCode != status || (body != "" && string(got) != body) {
		p.t.Fatalf("got %d %q, %v; want %d %q", resp.StatusCode, got, err, status, body)
	}
	return resp.Header, resp.Close
}

func (p *wirePeer) rest() string {
	p.t.Helper()
	rest, err := io.ReadAll(p.r)
	if err != nil {
		p.t.Fatal(err)
	}
	return string(rest)
}

func TestServerPutsAProgramsListenerOnTheLoop(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("the loop is Linux's")
	}
	for _, keepalive := range []bool{false, true} {
		s := &fasthttp.Server{TCPKeepalive: keepalive, MaxConnsPerIP: 1, Handler: func(ctx *fasthttp.RequestCtx) { fmt.Fprintf(ctx, "%T", ctx.Conn()) }}
		peerOf(t, s).ask(wireGet, 200, "*engine.Conn")
	}
}

func TestServerDefaultHeaders(t *testing.T) {
	header, _ := peerOf(t, &fasthttp.Server{}).ask(wireGet, 200, "ok")
	if header.Get("Server") != "fasthttp" || header.Get("Date") == "" || header.Get("Content-Type") == "" {
		t.Errorf("by default: %v", header)
	}
	s := &fasthttp.Server{
		NoDefaultServerHeader: true, NoDefaultDate: true, NoDefaultContentType: true,
		DisableHeaderNamesNormalizing: true, DisableKeepalive: true,
		Handler: func(ctx *fasthttp.RequestCtx) {
			ctx.Response.Header.Set("x-oUT", "1")
			for name := range ctx.Request.Header.All() {
				ctx.Write(name)
			}
		},
	}
	p := peerOf(t, s)
	fmt.Fprint(p, "GET / HTTP/1.1\r\nHost: h\r\nx-iN: 1\r\n\r\n")
	if got, want := p.rest(), "HTTP/1.1 200 OK\r\nx-oUT: 1\r\nContent-Length: 8\r\nConnection: close\r\n\r\nHostx-iN"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestServerReportsWhyItRefuses(t *testing.T) {
	is := func(target error) func(error) bool { return func(err error) bool { return errors.Is(err, target) } }
	timedOut := func(err error) bool { op, ok := errors.AsType[*net.OpError](err); return ok && op.Timeout() }
	tooLarge := func(err error) bool { return errors.As(err, new(*fasthttp.ErrSmallBuffer)) }
	broken := func(err error) bool { return errors.As(err, new(fasthttp.ErrBrokenChunk)) }
	configured := func(config fasthttp.RequestConfig) *fasthttp.Server {
		return &fasthttp.Server{HeaderReceived: func(*fasthttp.RequestHeader) fasthttp.RequestConfig { return config }}
	}
	const chunked, short = wirePost + "Transfer-Encoding: chunked\r\n\r\n", 30 * time.Millisecond
	for name, c := range map[string]struct {
		server  *fasthttp.Server
		wire    string
		status  int
		matches func(error) bool
	}{
		"method":       {&fasthttp.Server{}, "G(T / HTTP/1.1\r\n\r\n", 400, is(fasthttp.ErrUnsupportedRequestMethod)},
		"length":       {&fasthttp.Server{}, wirePost + "Content-Length: 1a\r\n\r\n", 400, is(fasthttp.ErrNonNumericChars)},
		"coding":       {&fasthttp.Server{}, wirePost + "Transfer-Encoding: gzip, chunked\r\n\r\n", 501, is(fasthttp.ErrUnsupportedTransferEncoding)},
		"chunk size":   {&fasthttp.Server{}, chunked + "zz\r\n", 400, broken},
		"chunk end":    {&fasthttp.Server{}, chunked + "1\r\nabc\r\n", 400, broken},
		"head":         {&fasthttp.Server{ReadBufferSize: 64}, wirePost + "X: " + strings.Repeat("x", 64) + "\r\n\r\n", 431, tooLarge},
		"target":       {&fasthttp.Server{ReadBufferSize: 64}, "GET /" + strings.Repeat("x", 99), 414, tooLarge},
		"body":         {&fasthttp.Server{MaxRequestBodySize: 2}, wirePost + "Content-Length: 3\r\n\r\nabc", 413, is(fasthttp.ErrBodyTooLarge)},
		"no lifting":   {&fasthttp.Server{MaxRequestBodySize: -1}, wirePost + "Content-Length: 5000000\r\n\r\n", 413, is(fasthttp.ErrBodyTooLarge)},
		"own limit":    {configured(fasthttp.RequestConfig{MaxRequestBodySize: 2}), chunked + "3\r\nabc", 413, is(fasthttp.ErrBodyTooLarge)},
		"GetOnly":      {&fasthttp.Server{GetOnly: true}, wirePost + "\r\n", 405, is(fasthttp.ErrGetOnly)},
		"GetOnly body": {&fasthttp.Server{GetOnly: true, ReadBufferSize: 99}, "GET / HTTP/1.1\r\nHost: h\r\nContent-Length: 100\r\n\r\n", 413, is(fasthttp.ErrBodyTooLarge)},
		"slow head":    {&fasthttp.Server{ReadTimeout: 10 * short}, wirePost, 408, timedOut},
		"slow body":    {&fasthttp.Server{ReadTimeout: 10 * short}, chunked, 408, timedOut},
		"own timeout":  {configured(fasthttp.RequestConfig{ReadTimeout: short}), chunked, 408, timedOut},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c.server.ErrorHandler = func(ctx *fasthttp.RequestCtx, err error) { fmt.Fprint(ctx, c.matches(err)) }
			if _, closes := peerOf(t, c.server).ask(c.wire, c.status, "true"); !closes {
				t.Error("the connection stays open")
			}
		})
	}
}

func TestServeConnReturnsWhatEndedIt(t *testing.T) {
	for wire, want := range map[string]error{wireGet: nil, wirePost: io.ErrUnexpectedEOF} {
		pipe := fasthttputil.NewPipeConns()
		fmt.Fprint(pipe.Conn1(), wire)
		_ = pipe.Conn1().(interface{ CloseWrite() error }).CloseWrite()
		if err := fasthttp.ServeConn(pipe.Conn2(), sayOK); !errors.Is(err, want) {
			t.Errorf("%q: got %v, want %v", wire, err, want)
		}
	}
}

func TestServerDecidesOnExpect(t *testing.T) {
	const wire = wirePost + "Expect: 100-continue\r\nContent-Length: 1\r\n\r\n"
	never := func(*fasthttp.RequestHeader) bool { return false }
	refusing := peerOf(t, &fasthttp.Server{ContinueHandler: never})
	refusing.ask(wireGet, 200, "ok")
	refusing.ask(wire, 417, "")
	peerOf(t, &fasthttp.Server{ExpectHandler: func(*fasthttp.RequestCtx) int { return 401 }}).ask(wire, 401, "")
	p := peerOf(t, &fasthttp.Server{ContinueHandler: never, ExpectHandler: func(*fasthttp.RequestCtx) int { return 100 }})
	p.ask(wire, 100, "")
	p.ask("x", 200, "ok")
}

func TestServerLimitsConnections(t *testing.T) {
	for status, s := range map[int]*fasthttp.Server{503: {Concurrency: 1}, 429: {MaxConnsPerIP: 1}} {
		closed := make(chan struct{}, 3)
		s.ConnState = func(_ net.Conn, state fasthttp.ConnState) {
			if state == fasthttp.StateClosed {
				closed <- struct{}{}
			}
		}
		addr := startServer(t, s, s.Serve)
		first := dialPeer(t, addr)
		first.ask(wireGet, 200, "ok")
		second := dialPeer(t, addr)
		second.ask(wireGet, status, "")
		second.Close()
		<-closed
		if open, rejected := s.GetOpenConnectionsCount(), s.GetRejectedConnectionsCount(); open != 1 || (rejected == 1) != (status == 503) {
			t.Errorf("%d: %d open, %d rejected", status, open, rejected)
		}
		if status == 503 {
			if err := s.ServeConn(fasthttputil.NewPipeConns().Conn1()); !errors.Is(err, fasthttp.ErrConcurrencyLimit) {
				t.Errorf("ServeConn: %v", err)
			}
		}
		first.Close()
		<-closed
		dialPeer(t, addr).ask(wireGet, 200, "ok")
	}
}

func TestServerEndsConnectionsAsTold(t *testing.T) {
	p := peerOf(t, &fasthttp.Server{MaxRequestsPerConn: 2})
	for _, want := range []bool{false, true} {
		if _, closes := p.ask(wireGet, 200, "ok"); closes != want {
			t.Errorf("closes: got %v, want %v", closes, want)
		}
	}
	p = peerOf(t, &fasthttp.Server{IdleTimeout: 20 * time.Millisecond})
	p.ask(wireGet, 200, "ok")
	if p.rest() != "" {
		t.Error("an idle connection got a response")
	}
}

func TestServerWriteTimeouts(t *testing.T) {
	const short = 30 * time.Millisecond
	own := func(*fasthttp.RequestHeader) fasthttp.RequestConfig {
		return fasthttp.RequestConfig{WriteTimeout: short}
	}
	for _, s := range []*fasthttp.Server{{WriteTimeout: short}, {WriteTimeout: time.Hour, HeaderReceived: own}} {
		failed := make(chan struct{})
		s.Handler = func(ctx *fasthttp.RequestCtx) {
			ctx.VisitUserValuesAll(func(key, _ any) { t.Errorf("user value %T", key) })
			ctx.SetBodyStreamWriter(func(w *bufio.Writer) {
				defer close(failed)
				for err := error(nil); err == nil; {
					_, err = w.Write(make([]byte, 1<<16))
				}
			})
		}
		fmt.Fprint(peerOf(t, s), wireGet)
		select {
		case <-failed:
		case <-time.After(8 * time.Second):
			t.Fatal("a client that reads nothing was not cut off")
		}
	}
}

func TestServerStreamsPastTheBodyLimit(t *testing.T) {
	s := &fasthttp.Server{StreamRequestBody: true, MaxRequestBodySize: 2, Handler: func(ctx *fasthttp.RequestCtx) {
		_, _ = io.Copy(ctx, ctx.RequestBodyStream())
	}}
	peerOf(t, s).ask(wirePost+"Content-Length: 5\r\n\r\nwhole", 200, "whole")
}

func TestServerFormValueFunc(t *testing.T) {
	const wire = wirePost + "Content-Type: application/x-www-form-urlencoded\r\nContent-Length: 6\r\n\r\nk=body"
	for want, lookUp := range map[string]fasthttp.FormValueFunc{"query": nil, "body": fasthttp.NetHttpFormValueFunc} {
		peerOf(t, &fasthttp.Server{FormValueFunc: lookUp, Handler: func(ctx *fasthttp.RequestCtx) { ctx.Write(ctx.FormValue("k")) }}).ask(wire, 200, want)
	}
}

func TestOnlyShutdownCancelsARequestCtx(t *testing.T) {
	contexts := make(chan context.Context, 1)
	s := &fasthttp.Server{Handler: func(ctx *fasthttp.RequestCtx) {
		child, cancel := context.WithCancel(ctx)
		t.Cleanup(cancel)
		contexts <- child
		<-ctx.Context().Done() // the client has gone
		fmt.Fprint(ctx, ctx.Err())
	}}
	p := peerOf(t, s)
	fmt.Fprint(p, wireGet)
	_ = p.Conn.(*net.TCPConn).CloseWrite()
	p.ask("", 200, "<nil>")
	p.rest()
	child := <-contexts
	if child.Err() != nil {
		t.Error("the end of the request cancelled it")
	}
	if err := s.Shutdown(); err != nil {
		t.Fatal(err)
	}
	<-child.Done()
}

func TestServerServesAgainAfterAShutdownThatGaveUp(t *testing.T) {
	entered := make(chan struct{}, 2)
	release := make(chan struct{})
	s := &fasthttp.Server{Handler: func(ctx *fasthttp.RequestCtx) {
		entered <- struct{}{}
		<-release
		fmt.Fprint(ctx, ctx.Err())
	}}
	if err := s.Shutdown(); err != nil {
		t.Fatal(err)
	}
	returned := make(chan struct{})
	addr := startServer(t, s, func(ln net.Listener) error { defer close(returned); return s.Serve(ln) })
	p := dialPeer(t, addr)
	fmt.Fprint(p, wireGet)
	<-entered
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	for range 2 {
		if err := s.ShutdownWithContext(ended); !errors.Is(err, context.Canceled) {
			t.Errorf("ShutdownWithContext: %v", err)
		}
	}
	<-returned
	close(release)
	p.ask("", 200, "context canceled")
	peerOf(t, s).ask(wireGet, 200, "<nil>")
}

func TestClosingTheListenerDrainsWithoutCancelling(t *testing.T) {
	ln := fasthttputil.NewInmemoryListener()
	served := make(chan error)
	go func() {
		served <- fasthttp.Serve(ln, func(ctx *fasthttp.RequestCtx) {
			ln.Close()
			<-ctx.Draining()
			fmt.Fprint(ctx, ctx.Err())
		})
	}()
	conn, err := ln.Dial()
	p := newPeer(t, conn, err)
	if _, closes := p.ask(wireGet, 200, "<nil>"); !closes {
		t.Error("no Connection: close")
	}
	p.Close()
	if err := <-served; err != nil {
		t.Error(err)
	}
}

func TestServerTLS(t *testing.T) {
	cert, key, err := fasthttp.GenerateTestCertificate("127.0.0.1")
	roots := x509.NewCertPool()
	s := new(fasthttp.Server)
	if err != nil || !roots.AppendCertsFromPEM(cert) || s.AppendCertEmbed(cert, key) != nil {
		t.Fatalf("no certificate: %v", err)
	}
	s.NextProto("own", func(c net.Conn) error { _, err := fmt.Fprint(c, "own protocol"); return err })
	addr := startServer(t, s, func(ln net.Listener) error { return s.ServeTLS(ln, "", "") })
	dial := func(protocols ...string) *wirePeer {
		conn, err := tls.Dial("tcp", addr, &tls.Config{RootCAs: roots, NextProtos: protocols})
		return newPeer(t, conn, err)
	}
	dial("h2", "http/1.1").ask(wireGet, 200, "ok")
	if got := dial("own", "http/1.1").rest(); got != "own protocol" {
		t.Errorf("got %q", got)
	}
}

func TestARefusalLeavesAnHTTP2ConnectionOpen(t *testing.T) {
	cert, key, err := fasthttp.GenerateTestCertificate("127.0.0.1")
	roots := x509.NewCertPool()
	s := &fasthttp.Server{MaxRequestBodySize: 1, TLSConfig: &tls.Config{NextProtos: []string{"h2"}}}
	if err != nil || !roots.AppendCertsFromPEM(cert) || s.AppendCertEmbed(cert, key) != nil {
		t.Fatalf("no certificate: %v", err)
	}
	s.ErrorHandler = func(ctx *fasthttp.RequestCtx, _ error) { fmt.Fprint(ctx, "connection ", ctx.ConnID()) }
	addr := startServer(t, s, func(ln net.Listener) error { return s.ServeTLS(ln, "", "") })
	client := http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, ForceAttemptHTTP2: true}}
	defer client.CloseIdleConnections()
	var bodies [2]string
	for i := range bodies {
		resp, err := client.Post("https://"+addr, "text/plain", strings.NewReader("too long"))
		if err != nil {
			t.Fatal(err)
		}
		body, _ := io.ReadAll(resp.Body)
		resp.Body.Close()
		bodies[i] = string(body)
	}
	if bodies[0] != bodies[1] || !strings.HasPrefix(bodies[0], "connection ") {
		t.Errorf("got %q, want one connection", bodies)
	}
}

func TestServerListensOnAUnixSocket(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("no file modes")
	}
	path := filepath.Join(t.TempDir(), "s")
	if err := os.WriteFile(path, nil, 0o666); err != nil {
		t.Fatal(err)
	}
	s := &fasthttp.Server{Handler: sayOK, DisableKeepalive: true}
	served := make(chan error, 1)
	go func() { served <- s.ListenAndServeUNIX(path, 0o600) }()
	conn, err := net.Dial("unix", path)
	for ; err != nil && len(served) == 0; conn, err = net.Dial("unix", path) {
		time.Sleep(time.Millisecond) // binding gives no event
	}
	newPeer(t, conn, err).ask(wireGet, 200, "ok")
	if info, err := os.Stat(path); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("got %v, %v", info, err)
	}
	conn.Close()
	if err := errors.Join(s.Shutdown(), <-served); err != nil {
		t.Error(err)
	}
}

func TestTimeoutHandler(t *testing.T) {
	release := make(chan struct{})
	defer close(release)
	s := &fasthttp.Server{Concurrency: 2, Logger: log.New(io.Discard, "", 0)}
	closed := make(chan struct{}, 4)
	s.ConnState = func(_ net.Conn, state fasthttp.ConnState) {
		if state == fasthttp.StateClosed {
			closed <- struct{}{}
		}
	}
	patient := fasthttp.TimeoutHandler(func(*fasthttp.RequestCtx) { panic("boom") }, time.Hour, "late")
	hasty := fasthttp.TimeoutHandler(func(*fasthttp.RequestCtx) { <-release }, time.Millisecond, "late")
	s.Handler = func(ctx *fasthttp.RequestCtx) {
		if ctx.IsPost() {
			patient(ctx)
		} else {
			hasty(ctx)
		}
	}
	addr := startServer(t, s, s.Serve)
	for i, status := range []int{500, 408, 408, 429} {
		p := dialPeer(t, addr)
		if i == 0 {
			p.ask(wirePost+"\r\n", status, "")
		} else {
			p.ask(wireGet, status, "late")
		}
		p.Close()
		<-closed
	}
}

func TestServerAllocatesNothing(t *testing.T) {
	skipIfInstrumented(t)
	p := peerOf(t, &fasthttp.Server{
		ReadTimeout: time.Minute, WriteTimeout: time.Minute, NoDefaultDate: true,
		HeaderReceived: func(*fasthttp.RequestHeader) fasthttp.RequestConfig { return fasthttp.RequestConfig{} },
	})
	request := []byte(wireGet)
	response := make([]byte, 1024)
	allocations := testing.AllocsPerRun(500, func() {
		_, _ = p.Write(request)
		if n, err := p.Read(response); err != nil || string(response[n-2:n]) != "ok" {
			t.Fatal(err, string(response[:n]))
		}
	})
	if allocations != 0 {
		t.Errorf("%v allocations per request", allocations)
	}
}

func skipIfInstrumented(t *testing.T) {
	t.Helper()
	info, _ := debug.ReadBuildInfo()
	if testing.CoverMode() != "" || slices.ContainsFunc(info.Settings, func(s debug.BuildSetting) bool {
		return (s.Key == "-race" && s.Value == "true") || (s.Key == "-tags" && strings.Contains(s.Value, "tinecheck"))
	}) {
		t.Skip("instrumented code allocates")
	}
}

func TestServerRefusesALengthInATrailer(t *testing.T) {
	const chunked = wirePost + "Transfer-Encoding: chunked\r\n"
	peerOf(t, &fasthttp.Server{}).ask(chunked+"\r\n0\r\nContent-Length: 1\r\n\r\n", 400, "")
}

type claimedTLS struct{ net.Conn }

func (claimedTLS) Handshake() error                     { return errors.ErrUnsupported }
func (claimedTLS) ConnectionState() tls.ConnectionState { return tls.ConnectionState{} }

func TestServeConnTakesAConnectionThatOnlyClaimsTLS(t *testing.T) {
	pipe := fasthttputil.NewPipeConns()
	served := make(chan error)
	go func() {
		served <- fasthttp.ServeConn(claimedTLS{pipe.Conn2()}, func(ctx *fasthttp.RequestCtx) { fmt.Fprint(ctx, ctx.IsTLS()) })
	}()
	p := newPeer(t, pipe.Conn1(), nil)
	p.ask(wireGet, 200, "true")
	p.Close()
	if err := <-served; err != nil {
		t.Error(err)
	}
}
