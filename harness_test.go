package tine_test

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"flag"
	"fmt"
	"io"
	"net"
	"net/http"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/tinehttp/tine"
	"github.com/tinehttp/tine/internal/testcert"
)

func TestMain(m *testing.M) {
	// The parallel tests wait for timeouts, so more of them can run than there are CPUs.
	// The command line is parsed later, and overrides this.
	if err := flag.Set("test.parallel", "8"); err != nil {
		panic(err)
	}
	goleak.VerifyTestMain(m)
}

// patience bounds each wait for an event, so that a hang fails with a message.
const patience = 30 * time.Second

// A driver is one way for connections to reach a server.
type driver string

const (
	onLoop     driver = "loop"     // accepted by the loop itself
	adopted    driver = "adopted"  // accepted by package net, then moved to the loop
	wrapped    driver = "portable" // of a type that the loop does not know
	overTLS    driver = "tls"
	wrappedTLS driver = "portable-tls"
)

// afterTarget is the least that a request has between its target and its end.
const afterTarget = " HTTP/1.1\r\nHost: test\r\n"

func (d driver) secure() bool { return d == overTLS || d == wrappedTLS }

func onEachDriver(t *testing.T, test func(t *testing.T, d driver)) {
	for _, d := range []driver{onLoop, adopted, wrapped, overTLS, wrappedTLS} {
		t.Run(string(d), func(t *testing.T) { test(t, d) })
	}
}

// onEachDriverAtOnce is for tests that spend their time waiting for a timeout.
func onEachDriverAtOnce(t *testing.T, test func(t *testing.T, d driver)) {
	t.Parallel()
	onEachDriver(t, func(t *testing.T, d driver) {
		t.Parallel()
		test(t, d)
	})
}

type wrappingListener struct{ net.Listener }

type wrappedConn struct{ net.Conn }

func (c wrappedConn) CloseWrite() error { return c.Conn.(*net.TCPConn).CloseWrite() }

func (l wrappingListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return wrappedConn{conn}, nil
}

type identity struct {
	certPEM, keyPEM []byte
	client          *tls.Config
}

var testIdentity = sync.OnceValue(func() identity {
	cert, key := testcert.New("127.0.0.1")
	return identity{cert, key, &tls.Config{RootCAs: testcert.Roots(cert), ServerName: "127.0.0.1"}}
})

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

type logBook struct {
	mu    sync.Mutex
	lines []string
}

func (l *logBook) Printf(format string, args ...any) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.lines = append(l.lines, fmt.Sprintf(format, args...))
}

func (l *logBook) peek() []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.lines
}

// take returns the entries so far, and marks them as expected.
func (l *logBook) take() []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	lines := l.lines
	l.lines = nil
	return lines
}

// A site is a running server. When the test ends it must shut down cleanly, hold
// no memory, and have logged nothing that the test did not take.
type site struct {
	*tine.Server
	t      *testing.T
	driver driver
	ln     net.Listener
	source net.Addr // of its clients; nil leaves it to the system
	log    logBook
	served chan error
}

func serve(t *testing.T, d driver, server *tine.Server) *site {
	t.Helper()
	s := &site{Server: server, t: t, driver: d, served: make(chan error, 1)}
	server.Logger = &s.log
	switch d {
	case adopted:
		s.ln = must(net.Listen("tcp", "127.0.0.1:0"))
	case wrapped, wrappedTLS:
		s.ln = wrappingListener{must(net.Listen("tcp", "127.0.0.1:0"))}
	default:
		s.ln = must(tine.Listen("127.0.0.1:0"))
	}
	go func() {
		defer close(s.served)
		if d.secure() {
			s.served <- server.ServeTLSEmbed(s.ln, testIdentity().certPEM, testIdentity().keyPEM)
		} else {
			s.served <- server.Serve(s.ln)
		}
	}()
	t.Cleanup(func() {
		if err := s.shutdown(); err != nil {
			t.Errorf("Shutdown: %v", err)
		}
		if err := <-s.served; err != nil {
			t.Errorf("Serve: %v", err)
		}
		eventually(t, "all buffered bytes are released", func() bool {
			if server.BufferedBytes() != 0 {
				runtime.GC() // which ends the charges of handlers that timed out
			}
			return server.BufferedBytes() == 0
		})
		if lines := s.log.take(); len(lines) > 0 {
			t.Errorf("logged %q", lines)
		}
	})
	return s
}

func serveFunc(t *testing.T, d driver, handler tine.RequestHandler) *site {
	t.Helper()
	return serve(t, d, &tine.Server{Handler: handler})
}

func (s *site) shutdown() error {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	return s.Shutdown(ctx)
}

func (s *site) url(path string) string {
	if s.driver.secure() {
		return "https://" + s.ln.Addr().String() + path
	}
	return "http://" + s.ln.Addr().String() + path
}

func (s *site) httpClient() *http.Client {
	transport := &http.Transport{TLSClientConfig: testIdentity().client.Clone(), ExpectContinueTimeout: patience, ForceAttemptHTTP2: true}
	s.t.Cleanup(transport.CloseIdleConnections)
	return &http.Client{Transport: transport}
}

// A client writes raw text, and reads responses with net/http's parser.
type client struct {
	net.Conn
	t *testing.T
	r *bufio.Reader
}

// from returns the site as the client at 127.0.0.host sees it. Only Linux has those addresses.
func (s *site) from(host byte) *site {
	return &site{Server: s.Server, t: s.t, driver: s.driver, ln: s.ln, source: &net.TCPAddr{IP: net.IPv4(127, 0, 0, host)}}
}

func (s *site) connect() net.Conn {
	conn := must((&net.Dialer{LocalAddr: s.source}).Dial("tcp", s.ln.Addr().String()))
	s.t.Cleanup(func() { conn.Close() })
	return conn
}

func (s *site) dial() *client {
	s.t.Helper()
	conn := s.connect()
	if s.driver.secure() {
		return newClient(s.t, tls.Client(conn, testIdentity().client))
	}
	return newClient(s.t, conn)
}

func newClient(t *testing.T, conn net.Conn) *client {
	_ = conn.SetDeadline(time.Now().Add(patience))
	return &client{Conn: conn, t: t, r: bufio.NewReader(conn)}
}

func get(target string, fields ...string) string { return head("GET", target, fields...) }

func head(method, target string, fields ...string) string {
	return method + " " + target + afterTarget + strings.Join(append(fields, "\r\n"), "\r\n")
}

func post(target, body string, fields ...string) string {
	return head("POST", target, append(fields, fmt.Sprint("Content-Length: ", len(body)))...) + body
}

func (c *client) send(text string) *client {
	c.t.Helper()
	if _, err := io.WriteString(c, text); err != nil {
		c.t.Fatalf("send: %v", err)
	}
	return c
}

func (c *client) closeWrite() *client {
	c.t.Helper()
	err := c.Conn.(interface{ CloseWrite() error }).CloseWrite()
	if secure, ok := c.Conn.(*tls.Conn); ok && err == nil {
		err = secure.NetConn().(*net.TCPConn).CloseWrite()
	}
	if err != nil {
		c.t.Fatal(err)
	}
	return c
}

// A response has been read as far as its head, unless body has been filled in.
type response struct {
	*http.Response
	body string
}

func (c *client) receiveHead(method string) response {
	c.t.Helper()
	resp, err := http.ReadResponse(c.r, &http.Request{Method: method}) //nolint:bodyclose // it ends with the connection
	if err != nil {
		c.t.Fatalf("read a response: %v", err)
	}
	return response{Response: resp}
}

func (c *client) receive() response {
	c.t.Helper()
	resp := c.receiveHead("GET")
	body, err := io.ReadAll(resp.Body)
	if err != nil {
		c.t.Fatalf("read the body of a %d: %v", resp.StatusCode, err)
	}
	resp.body = string(body)
	return resp
}

func (c *client) expect(status int, body string) response {
	c.t.Helper()
	resp := c.receive()
	if resp.StatusCode != status || resp.body != body {
		c.t.Fatalf("got %d %.200q, want %d %.200q", resp.StatusCode, resp.body, status, body)
	}
	return resp
}

// expectRefusal wants a response that names cause, and then the connection closed.
func (c *client) expectRefusal(status int, cause string) {
	c.t.Helper()
	if resp := c.receive(); resp.StatusCode != status || !strings.Contains(resp.body, cause) || !resp.Close {
		c.t.Fatalf("got %d %q (close: %v), want %d with %q, and a close", resp.StatusCode, resp.body, resp.Close, status, cause)
	}
	c.expectClosed()
}

func (c *client) expectClosed() {
	c.t.Helper()
	if rest, err := io.ReadAll(c.r); len(rest) > 0 || (err != nil && !errors.Is(err, io.ErrUnexpectedEOF)) {
		c.t.Fatalf("got %.200q and %v, want the connection closed", rest, err)
	}
	c.Close()
}

func expectText(t *testing.T, r io.Reader, want string) {
	t.Helper()
	got := make([]byte, len(want))
	if _, err := io.ReadFull(r, got); err != nil || string(got) != want {
		t.Fatalf("got %q, %v; want %q", got, err, want)
	}
}

func await[T any](t *testing.T, what string, events <-chan T) T {
	t.Helper()
	select {
	case event := <-events:
		return event
	case <-time.After(patience):
		t.Fatalf("still waiting for %s", what)
		panic("unreachable")
	}
}

// eventually is for a state that announces itself by no event.
func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for start := time.Now(); !holds(); time.Sleep(time.Millisecond) {
		if time.Since(start) > patience {
			t.Fatalf("still waiting until %s", what)
		}
	}
}

// A gate holds handlers until the test opens it, at the latest when it ends.
type gate struct {
	entered chan struct{}
	opened  chan struct{}
	open    func()
}

func newGate() *gate {
	g := &gate{entered: make(chan struct{}, 1000), opened: make(chan struct{})}
	g.open = sync.OnceFunc(func() { close(g.opened) })
	return g
}

func (g *gate) pass() {
	g.entered <- struct{}{}
	select {
	case <-g.opened:
	case <-time.After(patience):
	}
}

// handler answers with the path, after holding /wait.
func (g *gate) handler(ctx *tine.RequestCtx) {
	if string(ctx.Path()) == "/wait" {
		g.pass()
	}
	echo(ctx)
}

// echo answers with the path and then the body.
func echo(ctx *tine.RequestCtx) {
	ctx.Write(ctx.Path())
	ctx.Write(ctx.PostBody())
}

func liveHeap() int64 {
	runtime.GC()
	runtime.GC() // the second empties the pools
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc + stats.StackInuse)
}

// zeros is an endless reader.
type zeros struct{}

func (zeros) Read(p []byte) (int, error) {
	clear(p)
	return len(p), nil
}
