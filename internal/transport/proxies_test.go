package transport_test

import (
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/tinehttp/tine"
	st "github.com/tinehttp/tine/internal/servertest"
)

const (
	textHeader   = "PROXY TCP4 192.0.2.1 198.51.100.2 12345 443\r\n"
	binaryHeader = "\r\n\r\n\x00\r\nQUIT\n\x21\x11\x00\x0c" + headerBlock
	headerBlock  = "\xc0\x00\x02\x01\xc6\x33\x64\x02\x30\x39\x01\xbb"
	localHeader  = "\r\n\r\n\x00\r\nQUIT\n\x20\x00\x00\x00"
	namedClient  = "192.0.2.1:12345"
)

var loopback = []string{"127.0.0.0/8"}

func writeRemoteIP(ctx *tine.RequestCtx) { ctx.WriteString(ctx.RemoteIP().String()) }

// A prefixedConn sends its header in the same packet as the first bytes after it.
type prefixedConn struct {
	net.Conn
	header string
}

func (c *prefixedConn) Write(p []byte) (int, error) {
	_, err := io.WriteString(c.Conn, c.header+string(p))
	c.header = ""
	return len(p), err
}

func dialProxied(s *st.Server, header string) *st.Client {
	return s.ClientOn(&prefixedConn{s.DialPlain().Conn, header})
}

func TestProxyHeaderGivesTheAddresses(t *testing.T) {
	longest := binaryHeader[:14] + "\xff\xff" + headerBlock + strings.Repeat("\x00", 0xffff-len(headerBlock))
	body := strings.Repeat("b", 20<<10)
	st.EachDriver(t, func(t *testing.T, d st.Driver) {
		s := st.ServeHTTP2(t, d, &tine.Server{
			TrustedProxies: loopback, ProxyProtocol: true,
			ConnState: func(conn net.Conn, state tine.ConnState) {
				if got := conn.RemoteAddr().String(); got != namedClient {
					t.Errorf("in state %v the client is %s", state, got)
				}
			},
			Handler: func(ctx *tine.RequestCtx) {
				fmt.Fprint(ctx, ctx.RemoteAddr(), ctx.LocalAddr(), ctx.IsTLS(), len(ctx.PostBody()))
				if string(ctx.Path()) == "/hijack" {
					ctx.Hijack(func(conn net.Conn) { fmt.Fprint(conn, conn.RemoteAddr()) })
				}
			},
		})
		want := fmt.Sprintf("%s 198.51.100.2:443 %v ", namedClient, d.IsTLS())
		for _, header := range []string{textHeader, binaryHeader, longest} {
			c := dialProxied(s, header).Send(st.Post("/", body) + st.Get("/"))
			c.Expect(200, want+"20480")
			c.Expect(200, want+"0")
			c.Send(st.Get("/hijack")).ReceiveHead("GET")
			st.ExpectText(t, c.R, want+"0"+namedClient)
		}

		slow := s.DialPlain()
		for i := range len(binaryHeader) {
			slow.Send(binaryHeader[i : i+1])
			runtime.Gosched()
		}
		s.ClientOn(slow.Conn).Send(st.Get("/")).Expect(200, want+"0")

		h2 := s.HTTP2Client()
		h2.Transport.(*http.Transport).Dial = func(string, string) (net.Conn, error) { //nolint:staticcheck // it needs no context
			return &prefixedConn{s.DialPlain().Conn, binaryHeader}, nil
		}
		resp, err := h2.Get(s.URL("/"))
		if err != nil {
			t.Fatal(err)
		}
		defer resp.Body.Close()
		if got := string(st.Must(io.ReadAll(resp.Body))); got != want+"0" || resp.ProtoMajor != 2 {
			t.Errorf("got %q over %s", got, resp.Proto)
		}
	})
}

func TestProxyHeaderIsDueFromTrustedPeersOnly(t *testing.T) {
	st.EachDriver(t, func(t *testing.T, d st.Driver) {
		s := st.Serve(t, d, &tine.Server{TrustedProxies: loopback, ProxyProtocol: true, Handler: writeRemoteIP})
		s.DialPlain().Close() // a check of the port is not worth a line
		dialProxied(s, localHeader).Send(st.Get("/")).Expect(200, "127.0.0.1")
		s.DialPlain().Send(st.Get("/")).ExpectClosed()
		if lines := s.Log.Take(); len(lines) != 1 || !strings.Contains(lines[0], "does not begin with a PROXY header") {
			t.Errorf("logged %q", lines)
		}

		s = st.Serve(t, d, &tine.Server{TrustedProxies: []string{"10.0.0.0/8"}, ProxyProtocol: true, ForwardedHeader: "X-Forwarded-For", Handler: writeRemoteIP})
		s.Dial().Send(st.Get("/", "X-Forwarded-For: 192.0.2.1")).Expect(200, "127.0.0.1")
		if resp := s.DialPlain().Send(textHeader + st.Get("/")).Receive(); resp.StatusCode != http.StatusBadRequest {
			t.Errorf("a stranger's header got %d %q", resp.StatusCode, resp.Text)
		}
	})
}

func TestWaitForAProxyHeaderEnds(t *testing.T) {
	st.EachDriverParallel(t, func(t *testing.T, d st.Driver) {
		s := st.Serve(t, d, &tine.Server{TrustedProxies: loopback, ProxyProtocol: true, Handler: writeRemoteIP, ReadHeaderTimeout: 200 * time.Millisecond})
		for _, c := range []*st.Client{s.DialPlain(), s.DialPlain().Send(textHeader[:20]), s.DialPlain().Send(textHeader)} {
			c.ExpectClosed()
		}

		s = st.Serve(t, d, &tine.Server{TrustedProxies: loopback, ProxyProtocol: true, Handler: writeRemoteIP, ReadHeaderTimeout: -1})
		late := s.DialPlain().Send(textHeader[:20])
		if !d.IsTLS() { // whose grace is 3 s
			defer s.DialPlain().Send(textHeader[:20]).ExpectClosed()
		}
		dialProxied(s, textHeader).Send(st.Get("/", "Connection: close")).Expect(200, "192.0.2.1") // so all are accepted
		s.Listener.Close()
		s.ClientOn(late.Send(textHeader[20:]).Conn).Send(st.Get("/")).Expect(200, "192.0.2.1")
	})
}

func TestProxiedConnectionsStayOnTheLoop(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("there is no loop")
	}
	const conns = 100
	for _, d := range []st.Driver{st.Loop, st.Adopted, st.LoopTLS} {
		s := st.Serve(t, d, &tine.Server{TrustedProxies: loopback, ProxyProtocol: true, Handler: writeRemoteIP})
		before := runtime.NumGoroutine()
		for range conns {
			defer s.DialPlain().Send(textHeader[:20]).Close()
			dialProxied(s, textHeader).Send(st.Get("/")).Expect(200, "192.0.2.1")
		}
		if more := runtime.NumGoroutine() - before; more > conns/2 {
			t.Errorf("%s: %d more goroutines", d, more)
		}
	}
}

func TestProxyOnAUnixSocket(t *testing.T) {
	ln := st.Must(net.Listen("unix", filepath.Join(t.TempDir(), "s")))
	server := &tine.Server{TrustedProxies: []string{"unix"}, ForwardedHeader: "X-Real-IP", Handler: writeRemoteIP}
	served := make(chan error)
	go func() { served <- server.Serve(ln) }()
	c := st.NewClient(t, st.Must(net.Dial("unix", ln.Addr().String())))
	c.Send(st.Get("/", "X-Real-IP: 192.0.2.1")).Expect(200, "192.0.2.1")
	c.Close()
	ln.Close()
	if err := st.Await(t, "Serve", served); err != nil {
		t.Error(err)
	}
}

func TestProxyHeaderOnServeConn(t *testing.T) {
	ln := st.Must(net.Listen("tcp", "127.0.0.1:0"))
	defer ln.Close()
	c := st.NewClient(t, st.Must(net.Dial("tcp", ln.Addr().String()))).Send(textHeader + st.Get("/")).HalfClose()
	defer c.Close()
	if err := (&tine.Server{TrustedProxies: loopback, ProxyProtocol: true, Handler: writeRemoteIP}).ServeConn(st.Must(ln.Accept())); err != nil {
		t.Error(err)
	}
	c.Expect(200, "192.0.2.1")
}

func TestForwardedAddressLastsOneRequest(t *testing.T) {
	st.EachDriver(t, func(t *testing.T, d st.Driver) {
		s := st.ServeHTTP2(t, d, &tine.Server{TrustedProxies: loopback, ForwardedHeader: "x-forwarded-for", Handler: writeRemoteIP})
		c := s.Dial()
		c.Send(st.Get("/", "X-Forwarded-For: 192.0.2.9", "X-Forwarded-For: 192.0.2.1, 127.0.0.2")).Expect(200, "192.0.2.1")
		c.Send(st.Get("/", "Forwarded: for=192.0.2.1")).Expect(200, "127.0.0.1")
		p := s.DialHTTP2()
		p.Expect(p.Open(true, st.H2Request("GET", "/", "x-forwarded-for", "2001:db8::1")), 200, "2001:db8::1")
		p.Expect(p.Get("/"), 200, "127.0.0.1")
	})
}

func TestForwardedIsBelievedFromWhomTheProxyHeaderNames(t *testing.T) {
	s := st.Serve(t, st.Loop, &tine.Server{TrustedProxies: []string{"127.0.0.1", "10.0.0.0/8"}, ProxyProtocol: true, ForwardedHeader: "Forwarded", Handler: writeRemoteIP})
	forwarded := st.Get("/", "Forwarded: for=192.0.2.9")
	dialProxied(s, textHeader).Send(forwarded).Expect(200, "192.0.2.1")
	dialProxied(s, "PROXY TCP4 10.0.0.1 10.0.0.2 1 80\r\n").Send(forwarded).Expect(200, "192.0.2.9")
}

func TestAForwardedClientsLaterRequestsAllocateNothing(t *testing.T) {
	st.PrepareToCountAllocations(t)
	for name, value := range map[string]string{"X-Forwarded-For": "192.0.2.1, 127.0.0.2", "Forwarded": `for="[2001:db8::1]:80";proto=https`} {
		s := st.Serve(t, st.Loop, &tine.Server{TrustedProxies: loopback, ProxyProtocol: true, ForwardedHeader: name, Handler: func(ctx *tine.RequestCtx) {
			ctx.Write(ctx.RemoteIP())
		}})
		wire := []byte(st.Get("/", name+": "+value))
		answer := st.Must(io.ReadAll(s.Dial().Send(localHeader + string(wire)).HalfClose()))
		c := s.Dial().Send(localHeader)
		if n := testing.AllocsPerRun(200, func() {
			st.Must(c.Write(wire))
			st.Must(io.ReadFull(c.Conn, answer))
		}); n != 0 {
			t.Errorf("%s: %v allocations", name, n)
		}
	}
}

func TestHalfAProxySettingFailsServe(t *testing.T) {
	for cause, server := range map[string]*tine.Server{
		"need TrustedProxies": {ProxyProtocol: true},
		"needs ProxyProtocol": {TrustedProxies: loopback},
		`"proxy" is not`:      {TrustedProxies: []string{"proxy"}, ProxyProtocol: true},
		"one field":           {TrustedProxies: loopback, ForwardedHeader: "Forwarded, X-Real-IP"},
	} {
		server.Handler = writeRemoteIP
		if err := server.ListenAndServe("127.0.0.1:0"); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %v, want %q", err, cause)
		}
	}
}

// Such a header can front a stranger, as one that reached the proxy by a Unix socket.
func TestForwardedIsNotBelievedBehindAHeaderThatNamesNobody(t *testing.T) {
	st.EachDriver(t, func(t *testing.T, d st.Driver) {
		s := st.Serve(t, d, &tine.Server{Handler: writeRemoteIP, TrustedProxies: loopback, ProxyProtocol: true, ForwardedHeader: "X-Forwarded-For"})
		for header, want := range map[string]string{
			"PROXY UNKNOWN\r\n":                      "127.0.0.1",
			localHeader:                              "127.0.0.1",
			"PROXY TCP4 127.0.0.2 127.0.0.1 1 2\r\n": "192.0.2.9",
		} {
			c := dialProxied(s, header).Send(st.Get("/", "X-Forwarded-For: 192.0.2.9"))
			c.Expect(200, want)
			c.Close()
		}
	})
}

func TestHTTPSTargetNeedsTLSOrATrustedProxy(t *testing.T) {
	request := st.Get("HTTPS://test/a")
	st.EachDriver(t, func(t *testing.T, d st.Driver) {
		strangers := st.Serve(t, d, &tine.Server{Handler: st.Echo, TrustedProxies: []string{"192.0.2.0/24"}, ProxyProtocol: true})
		for _, s := range []*st.Server{st.ServeFunc(t, d, st.Echo), strangers} {
			c := s.Dial().Send(request + st.Get("http://test/b"))
			if d.IsTLS() {
				c.Expect(200, "/a")
			} else {
				c.Expect(421, "an https URL was requested without TLS, and not by a trusted proxy\n")
			}
			c.Expect(200, "/b")
		}
		st.Serve(t, d, &tine.Server{Handler: st.Echo, TrustedProxies: loopback, ForwardedHeader: "Forwarded"}).Dial().Send(request).Expect(200, "/a")
		proxied := st.Serve(t, d, &tine.Server{Handler: st.Echo, TrustedProxies: loopback, ProxyProtocol: true})
		dialProxied(proxied, textHeader).Send(request).Expect(200, "/a")
		st.Serve(t, d, &tine.Server{Handler: st.Echo, Dialect: &tine.Dialect{Lenient: true}}).Dial().Send(request).Expect(200, "/a")
	})
}

func TestProxyHeaderBeneathATLSListenerIsExplained(t *testing.T) {
	ln := st.Adopted.Listen()
	defer ln.Close()
	st.Attach(t, st.Adopted, ln.Addr().String()).Dial().Send(textHeader)
	var log st.Log
	server := &tine.Server{TrustedProxies: loopback, ProxyProtocol: true, Handler: writeRemoteIP, Logger: &log}
	err := server.ServeConn(tls.Server(st.Must(ln.Accept()), new(tls.Config)))
	if lines := log.Take(); err == nil || len(lines) != 1 || !strings.Contains(lines[0], "comes before TLS") {
		t.Errorf("got %v, and logged %q", err, lines)
	}
}
