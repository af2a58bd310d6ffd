package nethttp_test

import (
	"bufio"
	"bytes"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/h2c" //nolint:staticcheck // services still use it
	"golang.org/x/net/http2/hpack"

	"github.com/tinehttp/tine/nethttp"
)

// describeHijacked answers with the types that it finds, and with the next two lines.
func describeHijacked(w http.ResponseWriter, r *http.Request) {
	if r.URL.Path == "/watched" {
		_ = r.Context().Done()
	}
	control := http.NewResponseController(w)
	conn, buffered, _ := control.Hijack()
	defer conn.Close()
	early := buffered.Reader.Buffered()
	_ = control.SetReadDeadline(time.Unix(1, 0))
	_, err := conn.Read(make([]byte, 1))
	_ = control.SetReadDeadline(time.Time{})
	fmt.Fprintf(conn, "%T %T %q %d %v\n", conn, r.Context().Value(http.LocalAddrContextKey), strings.Trim(r.RemoteAddr, "0123456789"), early, errors.Is(err, os.ErrDeadlineExceeded))
	text, _ := buffered.ReadString('\n')
	fmt.Fprint(conn, text)
}

func TestAHijackedConnectionHasItsOwnType(t *testing.T) {
	certified := httptest.NewTLSServer(nil)
	certified.Close()
	clientTLS := certified.Client().Transport.(*http.Transport).TLSClientConfig.Clone()
	clientTLS.ServerName = "example.com"

	observe := func(t *testing.T, kind, wire string, onTine bool) string {
		ln := listen()
		switch kind {
		case "unix":
			ln.Close()
			ln = must(net.Listen("unix", filepath.Join(t.TempDir(), "s")))
		case "wrapped":
			ln = opaqueListener{ln}
		case "TLS listener":
			ln = tls.NewListener(ln, certified.TLS)
		}
		ours := nethttp.NewServer(http.HandlerFunc(describeHijacked))
		theirs := &http.Server{Handler: http.HandlerFunc(describeHijacked)}
		ours.TLSConfig = certified.TLS
		theirs.TLSConfig = certified.TLS.Clone()
		defer theirs.Close()
		switch {
		case onTine && kind == "TLS":
			serveOn(t, ours, ln, func(ln net.Listener) error { return ours.ServeTLS(ln, "", "") })
		case onTine:
			serveOn(t, ours, ln, ours.Serve)
		case kind == "TLS":
			go theirs.ServeTLS(ln, "", "") //nolint:errcheck // the request fails too
		default:
			go theirs.Serve(ln) //nolint:errcheck // likewise
		}
		conn := must(net.Dial(ln.Addr().Network(), ln.Addr().String()))
		if strings.HasPrefix(kind, "TLS") {
			conn = tls.Client(conn, clientTLS)
		}
		defer conn.Close()
		_ = conn.SetDeadline(time.Now().Add(waitLimit))
		must(io.WriteString(conn, wire))
		lines := bufio.NewReader(conn)
		types := must(lines.ReadString('\n'))
		must(io.WriteString(conn, "late\n"))
		return types + must(lines.ReadString('\n'))
	}
	for _, kind := range []string{"tcp", "unix", "wrapped", "TLS", "TLS listener"} {
		t.Run(kind, func(t *testing.T) {
			if kind == "unix" && runtime.GOOS != "linux" {
				t.Skip("the socket's path may be too long")
			}
			for _, wire := range []string{request("GET /"), request("GET /") + "early", request("GET /watched"), request("GET /watched") + "early"} {
				equal(t, observe(t, kind, wire, true), observe(t, kind, wire, false))
			}
		})
	}
}

func wrappedForH2C() http.Handler {
	return h2c.NewHandler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { //nolint:staticcheck // services still use it
		fmt.Fprintf(w, "%s %s", r.URL, must(io.ReadAll(r.Body)))
	}), new(http2.Server)) //nolint:staticcheck // likewise
}

func TestTheH2CWrapperWithPriorKnowledge(t *testing.T) {
	onEachHost(t, func(t *testing.T, serve func(http.HandlerFunc) string) {
		resp := postHTTP2(t, serve(wrappedForH2C().ServeHTTP), strings.NewReader("abc"))
		equal(t, resp.Proto+resp.text(), "HTTP/2.0/ abc")
	})
}

func TestTheH2CWrapperWithAnUpgrade(t *testing.T) {
	onEachHost(t, func(t *testing.T, serve func(http.HandlerFunc) string) {
		c := dial(t, serve(wrappedForH2C().ServeHTTP))
		defer c.Close()
		c.send(request("POST /one", "Connection: Upgrade, HTTP2-Settings", "Upgrade: h2c", "HTTP2-Settings: AAMAAABk", "Content-Length: 3") + "abc").expect(101)
		c.send(http2.ClientPreface)
		framer := http2.NewFramer(c, c.r)
		nextData := func() string {
			for {
				if data, ok := must(framer.ReadFrame()).(*http2.DataFrame); ok && len(data.Data()) > 0 {
					return string(data.Data())
				}
			}
		}
		equal(t, framer.WriteSettings(), nil)
		equal(t, nextData(), "/one abc")

		var block bytes.Buffer
		encoder := hpack.NewEncoder(&block)
		for _, field := range [][2]string{{":method", "GET"}, {":scheme", "http"}, {":authority", "test"}, {":path", "/two"}} {
			equal(t, encoder.WriteField(hpack.HeaderField{Name: field[0], Value: field[1]}), nil)
		}
		equal(t, framer.WriteHeaders(http2.HeadersFrameParam{StreamID: 3, BlockFragment: block.Bytes(), EndStream: true, EndHeaders: true}), nil)
		equal(t, nextData(), "/two ")
	})
}

// HTTP/2 without TLS must not cost other clients the answer that names their mistake.
func TestNewServerRefusesWhatIsNoPreface(t *testing.T) {
	addr := serveTine(t, nethttp.NewServer(http.NotFoundHandler()))
	for _, wire := range []string{"GET /\r\n\r\n", "\x16\x03\x01\x02\x00\x01\x00\x01\xfc\x03\x03"} {
		dial(t, addr).send(wire).expect(400)
	}
}
