package nethttp_test

import (
	"bufio"
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httptrace"
	"net/http/httputil"
	"net/textproto"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tinehttp/tine/nethttp"
)

func onlyHTTP2() *http.Protocols {
	var protocols http.Protocols
	protocols.SetUnencryptedHTTP2(true)
	return &protocols
}

func tineHTTP2(t *testing.T, handler http.Handler) string {
	server := nethttp.NewServer(handler)
	server.CleartextHTTP2 = true
	return serveTine(t, server)
}

func netHTTP2(t *testing.T, handler http.Handler) string {
	server := httptest.NewUnstartedServer(handler)
	server.Config.Protocols = onlyHTTP2()
	server.Config.ErrorLog = log.New(t.Output(), "", 0)
	server.Start()
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

func transportHTTP2(t *testing.T) *http.Transport {
	transport := &http.Transport{Protocols: onlyHTTP2(), DisableCompression: true}
	t.Cleanup(transport.CloseIdleConnections)
	return transport
}

func postHTTP2(t *testing.T, addr string, body io.Reader) reply {
	client := http.Client{Transport: transportHTTP2(t), Timeout: waitLimit}
	resp := must(client.Post("http://"+addr, "", body)) //nolint:bodyclose // the cleanup does
	t.Cleanup(func() { resp.Body.Close() })
	return reply{resp}
}

// observeHTTP2 is observe for a request that it translates.
func observeHTTP2(t *testing.T, serve host, wire string, play script) string {
	notes := make(chan string, 1)
	req := must(http.ReadRequest(bufio.NewReader(strings.NewReader(wire))))
	req.RequestURI = ""
	req.URL.Scheme = "http"
	req.URL.Host = serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var seen strings.Builder
		defer func() { notes <- seen.String() }()
		play(w, r, func(values ...any) { fmt.Fprintln(&seen, values...) })
		if req.Method != http.MethodPost {
			seen.Reset() // net/http's two servers differ in what their writes return
		}
	}))
	var interim strings.Builder
	resp, err := transportHTTP2(t).RoundTrip(req.WithContext(httptrace.WithClientTrace(t.Context(), &httptrace.ClientTrace{
		Got1xxResponse: func(status int, header textproto.MIMEHeader) error {
			if status != http.StatusContinue { // a body that has already come need not be asked for
				fmt.Fprintln(&interim, status, header)
			}
			return nil
		},
	})))
	if err != nil {
		return err.Error()
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	resp.Header.Del("Date")
	if resp.Trailer != nil {
		resp.Header.Del("Content-Length")
	}
	return fmt.Sprintf("%s%s %v %.20q %.4x cut=%v %v\n%s", &interim, resp.Status, resp.Header, body, sha256.Sum256(body), err != nil, resp.Trailer, await(t, notes))
}

func TestHandlersBehaveAsOnNetHTTPUnderHTTP2(t *testing.T) {
	// In these, net/http departs from its own HTTP/1 and tine does not.
	skipped := []string{"line break in a value", "304", "longer than declared", "empty body", "spaces around a value", "keep-alive"}
	skipped = append(skipped, "OPTIONS *") // no handler runs
	for _, c := range comparisons {
		if slices.Contains(skipped, c.name) {
			continue
		}
		t.Run(c.name, func(t *testing.T) {
			wire := cmp.Or(c.request, request("GET /"))
			equal(t, observeHTTP2(t, tineHTTP2, wire, c.script), observeHTTP2(t, netHTTP2, wire, c.script))
		})
	}
}

func TestUnderHTTP2CloseEndsARead(t *testing.T) {
	addr := tineHTTP2(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		time.AfterFunc(10*time.Millisecond, func() { r.Body.Close() })
		_, reading := io.ReadAll(r.Body)
		_, _, hijacking := http.NewResponseController(w).Hijack()
		fmt.Fprint(w, r.ProtoMajor, r.ContentLength, errors.Is(reading, http.ErrBodyReadAfterClose), errors.Is(hijacking, http.ErrNotSupported))
	}))
	silent, end := io.Pipe()
	defer end.Close()
	equal(t, postHTTP2(t, addr, silent).text(), "2 -1 true true")
}

func TestAllowIdleBodyOutlastsTheStallTimeout(t *testing.T) {
	server := nethttp.NewServer(nethttp.AllowIdleBody(http.HandlerFunc(echoAsItComes)))
	server.CleartextHTTP2 = true
	server.StallTimeout = 20 * time.Millisecond
	body, say := io.Pipe()
	defer say.Close()
	resp := postHTTP2(t, serveTine(t, server), body)
	time.Sleep(5 * server.StallTimeout)
	must(io.WriteString(say, "late"))
	expectText(t, resp.Body, "late")
}

// gRPC clients want such a status in the frame that ends the stream.
func TestAProxiedResponseOfOnlyAHeadStaysSo(t *testing.T) {
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: tineHTTP2(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Grpc-Status", "5")
	}))})
	proxy.Transport = transportHTTP2(t)
	resp := postHTTP2(t, tineHTTP2(t, proxy), nil)
	equal(t, fmt.Sprint(resp.Header["Grpc-Status"], resp.ContentLength, resp.Trailer), "[5] 0 map[]")
}
