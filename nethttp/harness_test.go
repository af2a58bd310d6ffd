package nethttp_test

import (
	"bufio"
	"context"
	"flag"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/tinehttp/tine"
	"github.com/tinehttp/tine/internal/leaktest"
	"github.com/tinehttp/tine/nethttp"
)

func TestMain(m *testing.M) {
	_ = flag.Set("test.parallel", "16") // the parallel tests mostly wait for timeouts
	leaktest.Main(m)
}

// waitLimit bounds each wait for an event, so that a hang fails with a message.
const waitLimit = 20 * time.Second

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func await[T any](t *testing.T, events <-chan T) T {
	t.Helper()
	select {
	case event := <-events:
		return event
	case <-time.After(waitLimit):
		t.Fatal("gave up waiting")
		panic("unreachable")
	}
}

type opaqueListener struct{ net.Listener }

func (l opaqueListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	return struct{ net.Conn }{conn}, err
}

func listen() net.Listener { return must(net.Listen("tcp", "127.0.0.1:0")) }

func serveOn(t *testing.T, server *tine.Server, ln net.Listener, serve func(net.Listener) error) string {
	if server.Logger == nil {
		server.Logger = log.New(t.Output(), "", 0)
	}
	served := make(chan error, 1)
	go func() { served <- serve(ln) }()
	t.Cleanup(func() {
		limit, cancel := context.WithTimeout(context.Background(), waitLimit)
		defer cancel()
		if err := server.Shutdown(limit); err != nil {
			t.Errorf("Shutdown: %v", err)
		}
		if err := <-served; err != nil {
			t.Errorf("Serve: %v", err)
		}
	})
	return ln.Addr().String()
}

func serveTine(t *testing.T, server *tine.Server) string {
	return serveOn(t, server, listen(), server.Serve)
}

func serveNetHTTP(t *testing.T, handler http.Handler) string {
	server := httptest.NewUnstartedServer(handler)
	server.Config.ErrorLog = log.New(t.Output(), "", 0)
	server.Start()
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

// A host serves a handler until the test ends, and returns its address.
type host func(t *testing.T, handler http.Handler) string

var streamingHosts = map[string]host{
	"net/http": serveNetHTTP,
	"loop":     func(t *testing.T, h http.Handler) string { return serveTine(t, nethttp.NewServer(h)) },
	"goroutine": func(t *testing.T, h http.Handler) string {
		server := nethttp.NewServer(h)
		return serveOn(t, server, opaqueListener{listen()}, server.Serve)
	},
}

// onEachHost shows that what a test expects of tine is also what net/http does.
func onEachHost(t *testing.T, test func(t *testing.T, serve func(http.HandlerFunc) string)) {
	for name, host := range streamingHosts {
		t.Run(name, func(t *testing.T) { test(t, func(h http.HandlerFunc) string { return host(t, h) }) })
	}
}

type client struct {
	*net.TCPConn
	t *testing.T
	r *bufio.Reader
}

func dial(t *testing.T, addr string) *client {
	conn := must(net.Dial("tcp", addr)).(*net.TCPConn)
	_ = conn.SetDeadline(time.Now().Add(waitLimit))
	t.Cleanup(func() { conn.Close() })
	return &client{conn, t, bufio.NewReader(conn)}
}

// request returns a head. Each of fields is a line without its end.
func request(line string, fields ...string) string {
	text := line + " HTTP/1.1\r\nHost: test\r\n"
	for _, field := range fields {
		text += field + "\r\n"
	}
	return text + "\r\n"
}

func (c *client) send(text string) *client {
	must(io.WriteString(c, text))
	return c
}

// A reply is a response whose body ends with the client's connection.
type reply struct{ *http.Response }

func (c *client) expect(status int) reply {
	c.t.Helper()
	resp, err := http.ReadResponse(c.r, nil) //nolint:bodyclose // closing would wait for its end
	if err != nil || resp.StatusCode != status {
		c.t.Fatalf("got %+v, %v; want status %d", resp, err, status)
	}
	return reply{resp}
}

func (r reply) text() string { return string(must(io.ReadAll(r.Body))) }

func expectText(t *testing.T, r io.Reader, want string) {
	t.Helper()
	got := make([]byte, len(want))
	n, err := io.ReadFull(r, got)
	if string(got) != want {
		t.Fatalf("read %q, %v; want %q", got[:n], err, want)
	}
}

func equal[T comparable](t *testing.T, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("got  %v\nwant %v", got, want)
	}
}
