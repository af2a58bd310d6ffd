package websocket_test

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"runtime"
	"strings"
	"testing"
	"time"

	coder "github.com/coder/websocket"

	"github.com/tinehttp/tine"
	"github.com/tinehttp/tine/internal/leaktest"
	"github.com/tinehttp/tine/websocket"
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

func boundedContext(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(context.Background(), waitLimit)
	t.Cleanup(cancel)
	return ctx
}

func echo(ctx context.Context, conn *websocket.Conn) {
	for {
		kind, message, err := conn.Read(ctx)
		if err != nil || conn.Write(ctx, kind, message) != nil {
			return
		}
	}
}

type site struct {
	*tine.Server
	t      *testing.T
	addr   string
	client *http.Client // nil without TLS
}

func serve(t *testing.T, secure bool, handler func(context.Context, *websocket.Conn), options websocket.Options) *site {
	return serveHandler(t, secure, websocket.Handler(handler, options))
}

func serveHandler(t *testing.T, secure bool, handler tine.RequestHandler) *site {
	return serveServer(t, secure, &tine.Server{Handler: handler})
}

func serveServer(t *testing.T, secure bool, server *tine.Server) *site {
	ln := must(net.Listen("tcp", "127.0.0.1:0"))
	s := &site{Server: server, t: t, addr: ln.Addr().String()}
	s.Logger = log.New(io.Discard, "", 0)
	run := s.Serve
	if secure {
		certified := httptest.NewTLSServer(nil)
		certified.Close()
		s.TLSConfig = certified.TLS
		s.client = certified.Client()
		run = func(ln net.Listener) error { return s.ServeTLS(ln, "", "") }
	}
	served := make(chan error, 1)
	go func() { served <- run(ln) }()
	t.Cleanup(func() {
		if err := errors.Join(s.Shutdown(boundedContext(t)), <-served); err != nil {
			t.Error(err)
		}
	})
	return s
}

func (s *site) dial(options coder.DialOptions) (*coder.Conn, http.Header) {
	s.t.Helper()
	scheme := "ws://"
	options.HTTPClient = s.client
	if s.client != nil {
		scheme = "wss://"
	}
	conn, resp, err := coder.Dial(boundedContext(s.t), scheme+s.addr, &options) //nolint:bodyclose // the library does
	if err != nil {
		s.t.Fatal(err)
	}
	conn.SetReadLimit(-1)
	s.t.Cleanup(func() { _ = conn.CloseNow() })
	return conn, resp.Header
}

const upgrade = "Connection: keep-alive, upgrade\r\nUpgrade: WebSocket\r\nSec-WebSocket-Version: 13\r\nSec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ==\r\n"

type rawClient struct {
	*bufio.Reader
	io.WriteCloser
}

// open sends a handshake with frames right behind it, and returns the status and what follows.
func (s *site) open(fields, frames string) (int, rawClient) {
	conn := must(net.Dial("tcp", s.addr))
	s.t.Cleanup(func() { conn.Close() })
	return openOn(conn, fields, frames)
}

func openOn(conn net.Conn, fields, frames string) (int, rawClient) {
	_ = conn.SetDeadline(time.Now().Add(waitLimit))
	fmt.Fprintf(conn, "GET / HTTP/1.1\r\nHost: site.test\r\n%s\r\n%s", fields, frames)
	r := bufio.NewReader(conn)
	return must(http.ReadResponse(r, nil)).StatusCode, rawClient{r, conn} //nolint:bodyclose // it ends with the connection
}

func expectClose(t *testing.T, conn *coder.Conn, want websocket.StatusCode) {
	t.Helper()
	if _, _, err := conn.Read(boundedContext(t)); websocket.CloseStatus(err) != want {
		t.Errorf("got %v, want %v", err, want)
	}
}

func TestEchoUntilShutdown(t *testing.T) {
	for _, secure := range []bool{false, true} {
		returned := make(chan struct{})
		s := serve(t, secure, func(ctx context.Context, conn *websocket.Conn) {
			defer close(returned)
			echo(ctx, conn)
		}, websocket.Options{Subprotocols: []string{"b", "a"}, Compression: websocket.CompressionContextTakeover})
		conn, header := s.dial(coder.DialOptions{Subprotocols: []string{"a", "b"}, CompressionMode: coder.CompressionContextTakeover})
		if conn.Subprotocol() != "b" || header.Get("Sec-WebSocket-Extensions") != "permessage-deflate" {
			t.Errorf("agreed on %v", header)
		}
		for _, size := range []int{0, 1, 100_000} {
			text := bytes.Repeat([]byte("€"), size)
			_ = conn.Write(t.Context(), websocket.MessageText, text)
			if kind, got, err := conn.Read(boundedContext(t)); kind != websocket.MessageText || !bytes.Equal(got, text) {
				t.Fatalf("%d characters: %v, %v", size, kind, err)
			}
		}
		result := make(chan error)
		go func() { result <- s.Shutdown(boundedContext(t)) }()
		expectClose(t, conn, websocket.StatusGoingAway)
		if err := <-result; err != nil {
			t.Error(err)
		}
		select {
		case <-returned:
		default:
			t.Error("Shutdown did not wait for the handler")
		}
	}
}

func TestShutdownOutlastsNeitherAnIdleHandlerNorASilentClient(t *testing.T) {
	t.Parallel()
	s := serve(t, false, func(ctx context.Context, _ *websocket.Conn) { <-ctx.Done() }, websocket.Options{})
	_, r := s.open(upgrade, "")
	if err := s.Shutdown(boundedContext(t)); err != nil {
		t.Error(err)
	}
	if got := must(io.ReadAll(r)); string(got) != "\x88\x02\x03\xe9" {
		t.Errorf("got %q, want a close with 1001", got)
	}
}

func TestHandshakes(t *testing.T) {
	s := serve(t, false, echo, websocket.Options{Origins: []string{"*.friend.test"}})
	for fields, want := range map[string]int{
		upgrade: 101,
		upgrade + "Origin: https://SITE.test\r\n":        101,
		upgrade + "origin: https://a.friend.test\r\n":    101,
		upgrade + "Origin: https://other.test\r\n":       403,
		upgrade + "Origin: https://site.test:1\r\n":      403,
		upgrade + "Origin: https://site.test.a.test\r\n": 403,
		upgrade + "Origin: null\r\n":                     403,
		strings.Replace(upgrade, "13", "8", 1):           400,
		"":                                               426,
	} {
		if got, _ := s.open(fields, ""); got != want {
			t.Errorf("%q: got %d, want %d", fields, got, want)
		}
	}
}

func TestStatusAfterTheHandler(t *testing.T) {
	for want, handler := range map[websocket.StatusCode]func(context.Context, *websocket.Conn){
		websocket.StatusNormalClosure: func(context.Context, *websocket.Conn) {},
		websocket.StatusInternalError: func(context.Context, *websocket.Conn) { panic("crash") },
		4000:                          func(_ context.Context, conn *websocket.Conn) { _ = conn.Close(4000, "") },
	} {
		conn, _ := serve(t, false, handler, websocket.Options{}).dial(coder.DialOptions{})
		expectClose(t, conn, want)
	}
}

func TestTheMessageLimitHoldsAfterDecompression(t *testing.T) {
	s := serve(t, false, echo, websocket.Options{Compression: websocket.CompressionNoContextTakeover})
	for _, mode := range []coder.CompressionMode{coder.CompressionDisabled, coder.CompressionNoContextTakeover} {
		conn, _ := s.dial(coder.DialOptions{CompressionMode: mode})
		_ = conn.Write(t.Context(), websocket.MessageBinary, make([]byte, 1<<20))
		if _, got, err := conn.Read(boundedContext(t)); len(got) != 1<<20 {
			t.Fatalf("at the limit: %v", err)
		}
		_ = conn.Write(t.Context(), websocket.MessageBinary, make([]byte, 1<<20+1))
		expectClose(t, conn, websocket.StatusMessageTooBig)
	}
}

func TestTextHasToBeUTF8(t *testing.T) {
	const noMask, bye = "\x00\x00\x00\x00", "\x88\x80\x00\x00\x00\x00"
	s := serve(t, false, echo, websocket.Options{})
	for frames, want := range map[string]string{
		"\x01\x81" + noMask + "\xc3" + "\x80\x81" + noMask + "\xa9": "\x81\x02é",
		"\x82\x81" + noMask + "\xff":                                "\x82\x01\xff",
		"\x81\x81" + noMask + "\xff":                                "\x88\x13\x03\xef",
		"\x81\x81" + noMask + "\xc3":                                "\x88\x13\x03\xef",
		"\x88\x83" + noMask + "\x03\xe8\xff":                        "\x88\x13\x03\xef",
		"\x88\x85" + noMask + "\x03\xe8\uFFFD":                      "\x88\x05\x03\xe8",
	} {
		_, r := s.open(upgrade, frames+bye)
		if got, _ := io.ReadAll(r); !strings.HasPrefix(string(got), want) {
			t.Errorf("%q: got %q, want %q first", frames, got, want)
		}
	}
}

func TestAFailedConnectionAnswersNoPing(t *testing.T) {
	_, r := serve(t, false, echo, websocket.Options{}).open(upgrade, "\x81\x81\x00\x00\x00\x00\xff"+"\x89\x80mask"+"\x88\x80mask")
	if got, _ := io.ReadAll(r); string(got) != "\x88\x13\x03\xeftext is not UTF-8" {
		t.Errorf("got %q, want only a close", got)
	}
}

func TestPartOfAMessageIsNoMessage(t *testing.T) {
	result := make(chan error)
	s := serve(t, false, func(ctx context.Context, conn *websocket.Conn) {
		_, _, err := conn.Read(ctx)
		result <- err
	}, websocket.Options{})
	for _, frames := range []string{"\x02\x81maska", "\x82\x82mask", "\x82\x82maska"} {
		conn := must(net.Dial("tcp", s.addr)).(*net.TCPConn)
		fmt.Fprintf(conn, "GET / HTTP/1.1\r\nHost: site.test\r\n%s\r\n%s", upgrade, frames)
		_ = conn.CloseWrite()
		if <-result == nil {
			t.Errorf("%q passed for a message", frames)
		}
		conn.Close()
	}
}

func TestAClientThatStopsReadingIsDropped(t *testing.T) {
	result := make(chan error, 1)
	serve(t, true, func(ctx context.Context, conn *websocket.Conn) {
		var err error
		for minProgress := make([]byte, 1<<20); err == nil; {
			err = conn.Write(context.Background(), websocket.MessageBinary, minProgress)
		}
		<-ctx.Done()
		result <- err
	}, websocket.Options{StallTimeout: 50 * time.Millisecond}).dial(coder.DialOptions{})
	select {
	case err := <-result:
		if !errors.Is(err, os.ErrDeadlineExceeded) {
			t.Error(err)
		}
	case <-boundedContext(t).Done():
		t.Error("the write still waits")
	}
}

func TestWhatOnlyLooksLikeTheOwnOrigin(t *testing.T) {
	t.Parallel()
	s := serve(t, true, echo, websocket.Options{})
	allowing := serve(t, true, echo, websocket.Options{Origins: []string{"http://127.0.0.1:*"}})
	for _, c := range []struct {
		site   *site
		scheme string
		want   int
	}{{s, "https://", 101}, {s, "http://", 403}, {s, "HTTP://", 403}, {allowing, "http://", 101}} {
		options := &coder.DialOptions{HTTPClient: c.site.client, HTTPHeader: http.Header{"Origin": {c.scheme + c.site.addr}}}
		conn, resp, err := coder.Dial(boundedContext(t), "wss://"+c.site.addr, options) //nolint:bodyclose // the library does
		if err == nil {
			_ = conn.CloseNow()
		}
		if resp == nil || resp.StatusCode != c.want {
			t.Errorf("a page from %s: got %v, want %d", c.scheme, err, c.want)
		}
	}

	hostless := serveHandler(t, false, func(ctx *tine.RequestCtx) {
		ctx.Request.Header.SetHost("")
		_ = websocket.Upgrade(ctx, echo, websocket.Options{})
	})
	if got, _ := hostless.open(upgrade+"Origin: null\r\n", ""); got != 403 {
		t.Errorf("no host and no origin's host: got %d", got)
	}
}

func TestARefusalAfterUpgradeHolds(t *testing.T) {
	s := serveHandler(t, false, func(ctx *tine.RequestCtx) {
		_ = websocket.Upgrade(ctx, echo, websocket.Options{})
		ctx.Error("", tine.StatusUnauthorized)
	})
	status, r := s.open(upgrade, "\x82\x81maska\x88\x80mask")
	if rest, _ := io.ReadAll(r); status != 401 || len(rest) > 0 {
		t.Errorf("got %d and then %q", status, rest)
	}
}

func TestASlowReaderIsNotDropped(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only there is the kernel told to wake a writer early")
	}
	t.Parallel()
	result := make(chan error, 1)
	s := serve(t, false, func(ctx context.Context, conn *websocket.Conn) {
		result <- conn.Write(ctx, websocket.MessageBinary, make([]byte, 16<<20))
	}, websocket.Options{StallTimeout: time.Second})
	_, r := s.open(upgrade, "")
	for range 40 { // ten times the pace that is asked for
		time.Sleep(50 * time.Millisecond)
		must(r.Discard(32 << 10))
	}
	_, _ = r.Discard(16<<20 - 40*32<<10)
	if err := <-result; err != nil {
		t.Error(err)
	}
}
