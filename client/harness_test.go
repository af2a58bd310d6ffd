package client_test

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"flag"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tinehttp/tine/client"
	"github.com/tinehttp/tine/internal/leaktest"
)

func TestMain(m *testing.M) {
	_ = flag.Set("test.parallel", "16") // the parallel tests mostly wait for timeouts
	leaktest.Main(m)
}

const okReply = "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok"

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

// await polls for a state that has no event of its own.
func await(t *testing.T, what string, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(5 * time.Second); !condition(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// use checks at the end of the test that c has leaked no connection.
func use(t *testing.T, c *client.Client) *client.Client {
	t.Cleanup(func() {
		c.CloseIdleConnections()
		await(t, "the pools are empty", func() bool { return c.Stats() == client.Stats{} })
	})
	return c
}

func request(method, url, body string) *client.Request {
	req := new(client.Request)
	req.Header.SetMethod(method)
	req.SetRequestURI(url)
	req.SetBodyString(body)
	return req
}

func do(t *testing.T, c *client.Client, req *client.Request) *client.Response {
	t.Helper()
	resp := new(client.Response)
	if err := c.Do(t.Context(), req, resp); err != nil {
		t.Fatal(err)
	}
	return resp
}

func fetch(t *testing.T, c *client.Client, method, url string) string {
	t.Helper()
	return string(do(t, c, request(method, url, "")).Body())
}

func openStream(ctx context.Context, t *testing.T, c *client.Client, req *client.Request) *client.Response {
	t.Helper()
	resp := &client.Response{StreamBody: true}
	if err := c.Do(ctx, req, resp); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(resp.Reset)
	return resp
}

func fails(t *testing.T, err error, step client.Step, cause error) {
	t.Helper()
	_ = failure(t, err, step, cause)
}

// failure checks the step of err and, unless that is nil, its cause.
func failure(t *testing.T, err error, step client.Step, cause error) *client.Error {
	t.Helper()
	e, ok := errors.AsType[*client.Error](err)
	if !ok || e.Step != step || (cause != nil && !errors.Is(err, cause)) {
		t.Fatalf("got %v, want %s: %v", err, step, cause)
	}
	if !strings.Contains(e.Error(), e.Host+": "+string(step)) {
		t.Errorf("%q does not name the host and the step", e)
	}
	return e
}

// A site is a server of net/http that counts its connections.
type site struct {
	*httptest.Server
	conns atomic.Int32
}

func newSite(t *testing.T, handler http.HandlerFunc) *site {
	s := &site{Server: httptest.NewUnstartedServer(handler)}
	s.Config.ErrorLog = log.New(io.Discard, "", 0)
	s.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			s.conns.Add(1)
		}
	}
	t.Cleanup(s.Close)
	return s
}

func serve(t *testing.T, handler http.HandlerFunc) *site {
	s := newSite(t, handler)
	s.Start()
	return s
}

func serveTLS(t *testing.T, handler http.HandlerFunc) *site {
	s := newSite(t, handler)
	s.StartTLS()
	return s
}

func (s *site) transport() *http.Transport { return s.Client().Transport.(*http.Transport) }

func sayOK(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok") }

// A peer is the server's end of a connection to a mock.
type peer struct {
	net.Conn
	in     *bufio.Reader
	number int // from 1
}

// head returns the next head, or "" if there is none.
func (p *peer) head() (head string) {
	for !strings.HasSuffix(head, "\r\n\r\n") {
		line, err := p.in.ReadString('\n')
		if err != nil {
			return ""
		}
		head += line
	}
	return head
}

func (p *peer) say(s string) { _, _ = io.WriteString(p, s) }

func (p *peer) answerAll(reply string) {
	for p.head() != "" {
		p.say(reply)
	}
}

// mock runs script for each connection, and returns its URL. A connection that the
// script leaves open stays so until the test ends.
func mock(t *testing.T, script func(*peer)) string {
	return "http://" + mockOn(t, must(net.Listen("tcp", "127.0.0.1:0")), script)
}

func mockOn(t *testing.T, ln net.Listener, script func(*peer)) string {
	var running sync.WaitGroup
	running.Go(func() {
		for number := 1; ; number++ {
			conn, err := ln.Accept()
			if err != nil {
				return
			}
			defer conn.Close() // all end with the listener
			running.Go(func() { script(&peer{conn, bufio.NewReader(conn), number}) })
		}
	})
	t.Cleanup(func() {
		ln.Close()
		running.Wait()
	})
	return ln.Addr().String()
}

// piped makes c reach script over connections in memory, which buffer nothing and keep
// to a test's own clock.
func piped(t *testing.T, c *client.Client, script func(*peer)) *client.Client {
	c.Proxy = client.ProxyURL(nil)
	c.Dial = func(context.Context, string, string) (net.Conn, error) {
		near, far := net.Pipe()
		go func() {
			defer far.Close()
			script(&peer{Conn: far, in: bufio.NewReader(far)})
		}()
		return near, nil
	}
	return use(t, c)
}

func dialOpaque(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, network, address)
	return struct{ net.Conn }{conn}, err
}

// eachKind runs test over each kind of connection that is handled in its own way.
func eachKind(t *testing.T, test func(t *testing.T, c *client.Client, mock func(func(*peer)) string)) {
	for _, kind := range []string{"plain", "tls", "wrapped", "wrapped tls"} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			c := use(t, &client.Client{})
			if strings.HasPrefix(kind, "wrapped") {
				c.Dial = dialOpaque
			}
			if !strings.HasSuffix(kind, "tls") {
				test(t, c, func(script func(*peer)) string { return mock(t, script) })
				return
			}
			s := serveTLS(t, sayOK)
			c.TLSConfig = s.transport().TLSClientConfig
			test(t, c, func(script func(*peer)) string { return "https://" + mockOn(t, listenTLS(s), script) })
		})
	}
}

func listenTLS(s *site) net.Listener { return must(tls.Listen("tcp", "127.0.0.1:0", s.TLS)) }

type zeros struct{}

func (zeros) Read(p []byte) (int, error) {
	clear(p)
	return len(p), nil
}
