package fasthttp_test

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/valyala/fasthttp"
)

// upstream answers with the target that it was asked for.
func upstream(t *testing.T, start func(*httptest.Server)) *httptest.Server {
	s := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if to := r.URL.Query().Get("to"); to != "" {
			http.Redirect(w, r, to, http.StatusFound)
			return
		}
		_, _ = io.WriteString(w, r.RequestURI)
	}))
	s.Config.ErrorLog = log.New(io.Discard, "", 0)
	start(s)
	t.Cleanup(s.Close)
	return s
}

func requestFor(url string) *fasthttp.Request {
	req := fasthttp.AcquireRequest()
	req.SetRequestURI(url)
	return req
}

func expectErr(t *testing.T, what string, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func TestClientNormalizesWithoutChangingTheRequest(t *testing.T) {
	req := requestFor(upstream(t, (*httptest.Server).Start).URL + "/a//b/../c?q")
	resp := fasthttp.AcquireResponse()
	for _, want := range []string{"/a/c?q", "/a//b/../c?q", "/a/c?q"} {
		expectErr(t, want, (&fasthttp.Client{DisablePathNormalizing: want != "/a/c?q"}).Do(req, resp), nil)
		if string(resp.Body()) != want {
			t.Errorf("got %s, want %s", resp.Body(), want)
		}
	}
}

func TestClientAllocatesNothing(t *testing.T) {
	skipIfInstrumented(t)
	ln, err := net.Listen("tcp4", "127.0.0.1:0")
	expectErr(t, "listen", err, nil)
	defer ln.Close()
	go func() {
		conn, err := ln.Accept()
		reply := []byte("HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok")
		buf := make([]byte, 4096)
		for err == nil {
			_, err = conn.Read(buf)
			if err == nil {
				_, err = conn.Write(reply)
			}
		}
	}()
	var c fasthttp.Client
	defer c.CloseIdleConnections()
	req := requestFor("http://" + ln.Addr().String() + "/a/b.txt?c")
	resp := fasthttp.AcquireResponse()
	if n := testing.AllocsPerRun(200, func() { err = errors.Join(err, c.DoTimeout(req, resp, time.Minute)) }); n != 0 || err != nil {
		t.Errorf("%v allocations, %v", n, err)
	}
}

func TestEveryRedirectMeetsConfigureClient(t *testing.T) {
	first := upstream(t, (*httptest.Server).Start)
	second := upstream(t, (*httptest.Server).Start)
	refusal := errors.New("refused")
	c := &fasthttp.Client{ConfigureClient: func(hc *fasthttp.HostClient) error {
		if hc.Addr == second.Listener.Addr().String() {
			return refusal
		}
		return nil
	}}
	_, _, err := c.Get(nil, first.URL+"/?to="+second.URL)
	expectErr(t, "Get", err, refusal)
}

func TestEachAddressIsVerifiedUnderItsOwnName(t *testing.T) {
	s := upstream(t, (*httptest.Server).StartTLS)
	config := s.Client().Transport.(*http.Transport).TLSClientConfig
	address := s.Listener.Addr().String()
	c := &fasthttp.HostClient{Addr: "wrong.test:443,example.com:443", IsTLS: true, TLSConfig: config, Dial: func(string) (net.Conn, error) {
		return net.Dial("tcp", address)
	}}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](c.Do(requestFor("https://a.test/"), nil)); !ok {
		t.Error("the certificate passed for wrong.test")
	}
	expectErr(t, "example.com", c.Do(requestFor("https://a.test/"), nil), nil)

	own := &fasthttp.HostClient{IsTLS: true, Addr: address, Dial: func(address string) (net.Conn, error) {
		return tls.Dial("tcp", address, config)
	}}
	expectErr(t, "a dialler's own TLS", own.Do(requestFor("https://a.test/"), nil), nil)
}

func TestLoansAndCallsShareMaxConns(t *testing.T) {
	c := &fasthttp.HostClient{Addr: upstream(t, (*httptest.Server).Start).Listener.Addr().String(), MaxConns: 1}
	held, err := c.AcquireConn(0, false)
	expectErr(t, "AcquireConn", err, nil)
	defer c.CloseConn(held)
	expectErr(t, "at the limit", c.Do(requestFor("http://a.test/"), nil), fasthttp.ErrNoFreeConns)
	c.SetMaxConns(2)
	expectErr(t, "raised", c.Do(requestFor("http://a.test/"), nil), nil)
	if c.ConnsCount() != 2 || c.IdleConnsCount() != 1 {
		t.Errorf("%d connections, %d idle", c.ConnsCount(), c.IdleConnsCount())
	}
}

func TestGetKeepsTheLimitOfAStreamingClient(t *testing.T) {
	c := &fasthttp.Client{StreamResponseBody: true, MaxResponseBodySize: 3}
	_, _, err := c.Get(nil, upstream(t, (*httptest.Server).Start).URL+"/long")
	expectErr(t, "Get", err, fasthttp.ErrBodyTooLarge)
}

type countingClient struct {
	calls int
	err   error
}

func (c *countingClient) PendingRequests() int { return 0 }

func (c *countingClient) DoDeadline(*fasthttp.Request, *fasthttp.Response, time.Time) error {
	c.calls++
	return c.err
}

func TestLBClientAvoidsAFailingClient(t *testing.T) {
	bad := &countingClient{err: io.EOF}
	a := &countingClient{}
	b := &countingClient{}
	lb := &fasthttp.LBClient{Clients: []fasthttp.BalancingClient{bad, a}}
	lb.AddClient(b)
	for range 11 {
		_ = lb.Do(nil, nil)
	}
	if bad.calls != 1 || a.calls != 5 || b.calls != 5 {
		t.Errorf("calls: %d, %d and %d", bad.calls, a.calls, b.calls)
	}
	lb.RemoveClients(func(fasthttp.BalancingClient) bool { return true })
	expectErr(t, "none left", lb.Do(nil, nil), fasthttp.ErrNoAvailableClients)
}

func TestPipelineClientQueuesUpToItsLimit(t *testing.T) {
	address := upstream(t, (*httptest.Server).Start).Listener.Addr().String()
	proceed := make(chan struct{})
	results := make(chan error)
	var dials atomic.Int32
	c := &fasthttp.PipelineClient{MaxPendingRequests: 2, Dial: func(string) (net.Conn, error) {
		dials.Add(1)
		<-proceed
		return fasthttp.Dial(address)
	}}
	for range 4 {
		go func() { results <- c.Do(requestFor("http://a.test/"), nil) }()
	}
	expectErr(t, "the fourth", <-results, fasthttp.ErrPipelineOverflow)
	close(proceed)
	for range 3 {
		expectErr(t, "a queued one", <-results, nil)
	}
	if dials.Load() != 1 {
		t.Errorf("%d connections", dials.Load())
	}
}

type loopbackResolver struct{ asked []string }

func (r *loopbackResolver) LookupIPAddr(_ context.Context, host string) ([]net.IPAddr, error) {
	r.asked = append(r.asked, host)
	return []net.IPAddr{{IP: net.IPv6loopback}, {IP: net.IPv4(127, 0, 0, 1)}}, nil
}

func TestTCPDialerCachesNames(t *testing.T) {
	address := strings.Replace(upstream(t, (*httptest.Server).Start).Listener.Addr().String(), "127.0.0.1", "a.test", 1)
	resolver := new(loopbackResolver)
	d := &fasthttp.TCPDialer{Resolver: resolver, Concurrency: 1}
	for i := range 4 {
		conn, err := d.Dial(address)
		if err != nil {
			t.Fatal(err)
		}
		conn.Close()
		if i == 2 {
			d.FlushDNSCache()
		}
	}
	if !slices.Equal(resolver.asked, []string{"a.test", "a.test"}) {
		t.Errorf("looked up %v", resolver.asked)
	}
	_, err := d.DialTimeout(address, -1)
	expectErr(t, "no time", err, fasthttp.ErrDialTimeout)
}

func TestABodyStreamIsSentOnceAndOutlastsAFailedDial(t *testing.T) {
	s := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		_, _ = w.Write(body)
	}))
	defer s.Close()
	req := requestFor(s.URL)
	req.Header.SetMethod(fasthttp.MethodPost)
	req.SetBodyStream(strings.NewReader("payload"), len("payload"))
	var resp fasthttp.Response
	refusing := fasthttp.Client{Dial: func(string) (net.Conn, error) { return nil, io.ErrClosedPipe }}
	expectErr(t, "no connection", refusing.Do(req, &resp), io.ErrClosedPipe)

	expectErr(t, "a connection", fasthttp.Do(req, &resp), nil)
	if string(resp.Body()) != "payload" || req.IsBodyStream() || req.BodyStream() != nil {
		t.Errorf("got %q; the request has the stream %v", resp.Body(), req.BodyStream())
	}
	if fasthttp.Do(req, &resp) == nil {
		t.Errorf("it was sent again, with the body %q", resp.Body())
	}
}

func TestARequestWithoutAHostFailsInFasthttpsWords(t *testing.T) {
	c := &fasthttp.HostClient{Addr: "127.0.0.1:1", Dial: func(string) (net.Conn, error) {
		t.Error("it has dialled")
		return nil, io.EOF
	}}
	for _, url := range []string{"/path", "http://localhost\r\n\r\nGET /"} {
		if _, _, err := c.Get(nil, url); err == nil || err.Error() != "missing required Host header in request" {
			t.Errorf("%q: %v", url, err)
		}
	}
}
