package tine_test

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/tinehttp/tine"
	"github.com/tinehttp/tine/tinetest"
)

func TestShutdownLosesNoRequest(t *testing.T) {
	onEachDriverAtOnce(t, func(t *testing.T, d driver) {
		g := newGate()
		s := serveFunc(t, d, g.handler)
		idle, onTheWire, partial := s.dial(), s.dial(), s.dial()
		idle.send(get("/")).expect(200, "/")
		onTheWire.send(get("/")).expect(200, "/")
		partial.send(get("/")+"GET /partial").expect(200, "/")
		busy := s.dial().send(get("/wait") + get("/pipelined"))
		await(t, "the handler", g.entered)

		done := make(chan error)
		go func() { done <- s.shutdown() }()
		eventually(t, "the listener is closed", func() bool {
			conn, err := net.Dial("tcp", s.ln.Addr().String())
			return err != nil || conn.Close() != nil
		})
		onTheWire.send(get("/late")).expectRefusal(200, "/late")
		idle.expectClosed()
		partial.send(afterTarget+"\r\n").expectRefusal(200, "/partial")
		select {
		case err := <-done:
			t.Fatalf("Shutdown returned %v with a request open", err)
		case err := <-s.served:
			t.Fatalf("Serve returned %v with a request open", err)
		default:
		}
		g.open()
		busy.expect(200, "/wait")
		busy.expectRefusal(200, "/pipelined")
		if err := await(t, "Shutdown", done); err != nil {
			t.Error(err)
		}
	})
}

func TestShutdownDeadlineEndsWhatRemains(t *testing.T) {
	onEachDriver(t, func(t *testing.T, d driver) {
		g, cancelled := newGate(), make(chan struct{})
		defer g.open()
		s := serveFunc(t, d, func(ctx *tine.RequestCtx) {
			context.AfterFunc(ctx.Context(), func() { close(cancelled) })
			g.pass()
		})
		c := s.dial().send(get("/"))
		await(t, "the handler", g.entered)
		expired, cancel := context.WithCancel(context.Background())
		cancel()
		if err := s.Shutdown(expired); !errors.Is(err, context.Canceled) {
			t.Errorf("Shutdown returned %v", err)
		}
		c.expectClosed()
		await(t, "the request's context", cancelled)
		if err := await(t, "Serve", s.served); err != nil {
			t.Error(err)
		}
	})
}

// The loop takes longer over these than an idle connection is given.
func TestShutdownUnderLoadLosesNoRequest(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	for _, d := range []driver{onLoop, wrapped} {
		s := serveFunc(t, d, func(ctx *tine.RequestCtx) {
			for start := time.Now(); string(ctx.Path()) == "/work" && time.Since(start) < 2*time.Millisecond; {
				continue
			}
		})
		clients := make([]*client, 600)
		for i := range clients {
			clients[i] = s.dial()
			clients[i].send(get("/")).expect(200, "")
		}
		for _, c := range clients {
			c.send(get("/work"))
		}
		go func() { _ = s.shutdown() }()
		for _, c := range clients {
			c.expect(200, "")
			c.Close()
		}
	}
}

func TestFirstHeadGetsItsTimeInADrain(t *testing.T) {
	onEachDriverAtOnce(t, func(t *testing.T, d driver) {
		opened := make(chan tine.ConnState, 10)
		s := serve(t, d, &tine.Server{Handler: echo, ConnState: func(_ net.Conn, state tine.ConnState) { opened <- state }})
		c, idle := s.dial().send("\r\n"), s.dial().send("\r\n")
		for range 6 { // new, active and idle
			await(t, "both connections", opened)
		}
		s.ln.Close()
		c.send("GET /a")
		idle.expectClosed() // so the grace is over
		c.send(afterTarget+"\r\n").expectRefusal(200, "/a")
	})
}

func TestLateInputDoesNotResetTheLastResponse(t *testing.T) {
	onEachDriverAtOnce(t, func(t *testing.T, d driver) {
		s := serveFunc(t, d, func(ctx *tine.RequestCtx) {
			ctx.SetConnectionClose()
			ctx.Write(make([]byte, 1<<20))
		})
		asked, unasked := s.dial().send(get("/", "Connection: close")), s.dial().send(get("/"))
		time.Sleep(600 * time.Millisecond) // the responses lie in the kernel for longer than a brief linger
		asked.send("\r\n").expectRefusal(200, string(make([]byte, 1<<20)))
		unasked.send(get("/next")).expectRefusal(200, string(make([]byte, 1<<20)))
	})
}

func TestStrayInputDoesNotDropASmallLastResponse(t *testing.T) {
	onEachDriver(t, func(t *testing.T, d driver) {
		g := newGate()
		c := serveFunc(t, d, g.handler).dial().send(get("/wait", "Connection: close"))
		await(t, "the handler", g.entered)
		c.send("\r\n")
		g.open()
		c.expect(200, "/wait")
	})
}

func TestLateHandshakeInADrainIsServed(t *testing.T) {
	t.Parallel()
	for _, d := range []driver{overTLS, wrappedTLS} {
		opened := make(chan tine.ConnState, 10)
		s := serve(t, d, &tine.Server{Handler: echo, ConnState: func(_ net.Conn, state tine.ConnState) { opened <- state }})
		idle := s.dial()
		idle.send(get("/")).expect(200, "/")
		late := s.dial()
		for range 4 { // new, active, idle; new
			await(t, "both connections", opened)
		}
		s.ln.Close()
		idle.expectClosed() // so an idle connection's grace is over
		late.send(get("/late")).expectRefusal(200, "/late")
	}
}

func TestStalledHandshakeDoesNotHoldADrain(t *testing.T) {
	onTLS := func(d driver) func(*testing.T) {
		return func(t *testing.T) {
			t.Parallel()
			opened := make(chan tine.ConnState, 10)
			s := serve(t, d, &tine.Server{Handler: echo, ReadHeaderTimeout: -1, ConnState: func(_ net.Conn, state tine.ConnState) { opened <- state }})
			idle := s.dial()
			idle.send(get("/")).expect(200, "/")
			stalled := newClient(t, must(net.Dial("tcp", s.ln.Addr().String())))
			for range 4 { // new, active, idle; new
				await(t, "both connections", opened)
			}
			s.ln.Close()
			idle.expectClosed() // so the drain has begun
			stalled.send("\x16").expectClosed()
		}
	}
	t.Parallel()
	t.Run("loop", onTLS(overTLS))
	t.Run("portable", onTLS(wrappedTLS))
}

func TestStateHookMayDoTheHandshake(t *testing.T) {
	for _, d := range []driver{overTLS, wrappedTLS} {
		serve(t, d, &tine.Server{Handler: echo, ConnState: func(conn net.Conn, state tine.ConnState) {
			if state == tine.StateNew {
				_ = conn.(*tls.Conn).Handshake()
			}
		}}).dial().send(get("/a")).expect(200, "/a")
	}
}

// TLS writes by itself to answer a key update, which Go's client cannot ask for.
func TestWriteOfTLSMeetsNoStaleDeadline(t *testing.T) {
	t.Parallel()
	const stall = 100 * time.Millisecond
	for _, d := range []driver{overTLS, wrappedTLS} {
		conns := make(chan net.Conn, 1)
		s := serve(t, d, &tine.Server{
			StallTimeout: stall,
			Handler:      func(ctx *tine.RequestCtx) { ctx.Write(make([]byte, 40<<10)) },
			ConnState: func(conn net.Conn, state tine.ConnState) {
				if state == tine.StateNew {
					conns <- conn
				}
			},
		})
		c := s.dial()
		c.send(get("/")).receive()
		time.Sleep(3 * stall)
		if _, err := io.WriteString(<-conns, "a"); err != nil {
			t.Errorf("%s: %v", d, err)
		}
	}
}

func TestPanicInATLSCallbackEndsOneConnection(t *testing.T) {
	for _, d := range []driver{overTLS, wrappedTLS} {
		s := serve(t, d, &tine.Server{Handler: echo, TLSConfig: &tls.Config{
			GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) { panic("in the callback") },
		}})
		if err := s.dial().Conn.(*tls.Conn).Handshake(); err == nil || len(s.log.take()) != 1 {
			t.Errorf("%s: the handshake gave %v, or the panic was not logged", d, err)
		}
	}
}

func TestStreamSeesTheDrainBegin(t *testing.T) {
	onEachDriverAtOnce(t, func(t *testing.T, d driver) {
		s := serveFunc(t, d, func(ctx *tine.RequestCtx) {
			_ = ctx.Flush()
			<-ctx.Draining()
			fmt.Fprint(ctx, ctx.Context().Err())
		})
		body := s.dial().send(get("/")).receiveHead("GET").Body
		if err := s.shutdown(); err != nil {
			t.Fatal(err)
		}
		if got := string(must(io.ReadAll(body))); got != "<nil>" {
			t.Errorf("got %q", got)
		}
	})
}

func TestClosingTheListenerDrains(t *testing.T) {
	onEachDriver(t, func(t *testing.T, d driver) {
		g := newGate()
		s := serveFunc(t, d, g.handler)
		c := s.dial().send(get("/wait"))
		await(t, "the handler", g.entered)
		s.ln.Close()
		g.open()
		c.expect(200, "/wait")
		c.expectClosed()
		if err := await(t, "Serve", s.served); err != nil {
			t.Error(err)
		}
	})
}

func TestStartUpErrors(t *testing.T) {
	busy := must(net.Listen("tcp", "127.0.0.1:0"))
	defer busy.Close()
	ended := &tine.Server{Handler: echo}
	if err := ended.Shutdown(context.Background()); err != nil {
		t.Fatal(err)
	}
	server := &tine.Server{Handler: echo}
	for want, err := range map[string]error{
		busy.Addr().String():         server.ListenAndServe(busy.Addr().String()),
		"Handler is nil":             new(tine.Server).ListenAndServe("127.0.0.1:0"),
		"missing.pem":                server.ListenAndServeTLS("127.0.0.1:0", "missing.pem", "missing.key"),
		"no TLS certificate":         server.ListenAndServeTLSEmbed("127.0.0.1:0", nil, nil),
		tine.ErrServerClosed.Error(): ended.ListenAndServe("127.0.0.1:0"),
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestWildcardAddresses(t *testing.T) {
	probe, err := net.Listen("tcp6", "[::1]:0")
	if err != nil {
		t.Skip("no IPv6:", err)
	}
	probe.Close()
	for addr, wantIPv6 := range map[string]bool{":0": true, "0.0.0.0:0": false} {
		ln := must(tine.Listen(addr))
		for host, want := range map[string]bool{"127.0.0.1": true, "::1": wantIPv6} {
			conn, err := net.Dial("tcp", net.JoinHostPort(host, fmt.Sprint(ln.Addr().(*net.TCPAddr).Port)))
			if (err == nil) != want {
				t.Errorf("%s from %s: %v", addr, host, err)
			}
			if err == nil {
				conn.Close()
			}
		}
		ln.Close()
	}
}

func TestWhichConnectionsReachTheLoop(t *testing.T) {
	connType := func(ctx *tine.RequestCtx) {
		type wrapper interface{ NetConn() net.Conn }
		conn := ctx.Conn()
		for outer, wraps := conn.(wrapper); wraps; outer, wraps = conn.(wrapper) {
			conn = outer.NetConn()
		}
		fmt.Fprint(ctx, fmt.Sprintf("%T", conn) == "*engine.Conn")
	}
	hasLoop := runtime.GOOS == "linux"
	onEachDriver(t, func(t *testing.T, d driver) {
		serveFunc(t, d, connType).dial().send(get("/")).expect(200, fmt.Sprint(hasLoop && (d == onLoop || d == adopted || d == overTLS)))
	})

	server, ln := &tine.Server{Handler: connType}, must(net.Listen("unix", filepath.Join(t.TempDir(), "s")))
	served := make(chan error)
	go func() { served <- server.Serve(ln) }()
	c := newClient(t, must(net.Dial("unix", ln.Addr().String())))
	c.send(get("/")).expect(200, fmt.Sprint(hasLoop))
	c.Close()
	if err := errors.Join(server.Shutdown(context.Background()), <-served); err != nil {
		t.Error(err)
	}
}

func TestServeConn(t *testing.T) {
	for last, want := range map[string]string{"": "<nil>", "GET / HTTP/1.1\r\n\r\n": "missing Host header"} {
		near, far := tinetest.Pipe()
		c := newClient(t, near).send(get("/a") + last).closeWrite()
		if err := (&tine.Server{Handler: echo}).ServeConn(far); fmt.Sprint(err) != want {
			t.Errorf("got %v, want %s", err, want)
		}
		c.expect(200, "/a")
	}
}

func TestWrongSchemeIsNamed(t *testing.T) {
	secure := serveFunc(t, overTLS, echo)
	newClient(t, must(net.Dial("tcp", secure.ln.Addr().String()))).send(get("/")).expectRefusal(400, "speaks TLS")
	serveFunc(t, onLoop, echo).dial().send("\x16\x03\x01").expectRefusal(400, "TLS handshake")
}

func TestGoClient(t *testing.T) {
	payload := strings.Repeat("0123456789", 100000)
	onEachDriver(t, func(t *testing.T, d driver) {
		s := serveFunc(t, d, func(ctx *tine.RequestCtx) {
			ctx.Response.Header.Set("Number", fmt.Sprint(ctx.ConnRequestNum()))
			echo(ctx)
		})
		client := s.httpClient()
		for i, body := range []io.Reader{strings.NewReader(payload), io.MultiReader(strings.NewReader(payload))} {
			req := must(http.NewRequest(http.MethodPost, s.url("/"), body))
			req.Header.Set("Expect", "100-continue")
			resp, err := client.Do(req)
			if err != nil {
				t.Fatal(err)
			}
			if got := string(must(io.ReadAll(resp.Body))); got != "/"+payload || resp.Header.Get("Number") != fmt.Sprint(i+1) {
				t.Errorf("request %d: %v and %d bytes", i, resp.Header, len(got))
			}
			resp.Body.Close()
		}
	})
}

func TestCurl(t *testing.T) {
	if _, err := exec.LookPath("curl"); err != nil && os.Getenv("CI") != "" {
		t.Fatalf("CI is set, so this test may not be skipped: %v", err)
	} else if err != nil {
		t.Skip("curl is not installed")
	}
	dir, content := t.TempDir(), bytes.Repeat([]byte("upload"), 300000)
	cert, file := filepath.Join(dir, "cert.pem"), filepath.Join(dir, "file")
	if err := errors.Join(os.WriteFile(cert, testIdentity().certPEM, 0o600), os.WriteFile(file, content, 0o600)); err != nil {
		t.Fatal(err)
	}
	onEachDriver(t, func(t *testing.T, d driver) {
		s := serveFunc(t, d, func(ctx *tine.RequestCtx) {
			ctx.Write(ctx.FormValue("q"))
			if upload, err := ctx.FormFile("file"); err == nil {
				fmt.Fprint(ctx, upload.Size)
			}
		})
		for want, args := range map[string][]string{
			"a b":      {"--get", "--data-urlencode", "q=a b"},
			"old":      {"--http1.0", "--data", "q=old"},
			"chunks":   {"--header", chunked, "--data", "q=chunks"},
			"x1800000": {"--form", "q=x", "--form", "file=@" + file},
		} {
			args = append(args, "--silent", "--show-error", "--noproxy", "*", "--cacert", cert, s.url("/"))
			if got, err := exec.Command("curl", args...).CombinedOutput(); string(got) != want || err != nil {
				t.Errorf("curl %q: %q, %v", args, got, err)
			}
		}
	})
}

func TestTLSFromFiles(t *testing.T) {
	dir := t.TempDir()
	cert, key := filepath.Join(dir, "cert.pem"), filepath.Join(dir, "key.pem")
	if err := errors.Join(os.WriteFile(cert, testIdentity().certPEM, 0o600), os.WriteFile(key, testIdentity().keyPEM, 0o600)); err != nil {
		t.Fatal(err)
	}
	s := &site{Server: &tine.Server{Handler: echo}, t: t, driver: overTLS, ln: must(net.Listen("tcp", "127.0.0.1:0"))}
	served := make(chan error)
	go func() { served <- s.ServeTLS(s.ln, cert, key) }()
	s.dial().send(get("/a", "Connection: close")).expectRefusal(200, "/a")
	if err := errors.Join(s.shutdown(), <-served); err != nil {
		t.Error(err)
	}
}
