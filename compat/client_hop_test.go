package fasthttp_test

import (
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/valyala/fasthttp"
	"github.com/valyala/fasthttp/fasthttpproxy"
)

func TestProxyCredentialsEnterNoTunnel(t *testing.T) {
	origin := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, r.Header.Get("Proxy-Authorization"))
	}))
	defer origin.Close()
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		far, err := net.Dial("tcp", origin.Listener.Addr().String())
		if err != nil {
			return
		}
		near, _, _ := http.NewResponseController(w).Hijack()
		defer near.Close()
		_, _ = io.WriteString(near, "HTTP/1.1 200 OK\r\n\r\n")
		go func() {
			defer far.Close()
			_, _ = io.Copy(far, near)
		}()
		_, _ = io.Copy(near, far)
	}))
	defer proxy.Close()
	for want, dial := range map[string]fasthttp.DialFunc{
		"":       fasthttpproxy.FasthttpHTTPDialer(proxy.URL),
		"secret": nil, // Addr may be a proxy
	} {
		c := &fasthttp.HostClient{Addr: origin.Listener.Addr().String(), Dial: dial}
		req := requestFor(origin.URL)
		resp := new(fasthttp.Response)
		req.Header.Set("Proxy-Authorization", "secret")
		if err := c.Do(req, resp); err != nil || string(resp.Body()) != want {
			t.Errorf("got %q, %v; want %q", resp.Body(), err, want)
		}
		c.CloseIdleConnections()
	}
}

// A deadlineSpy is a BalancingClient that notes how long it was given.
type deadlineSpy struct{ given time.Duration }

func (s *deadlineSpy) DoDeadline(_ *fasthttp.Request, _ *fasthttp.Response, deadline time.Time) error {
	s.given = time.Until(deadline)
	return nil
}

func (*deadlineSpy) PendingRequests() int { return 0 }

func TestRequestsTimeoutOutranksTheBalancersDefault(t *testing.T) {
	spy := new(deadlineSpy)
	req := requestFor("http://h.test/")
	req.SetTimeout(time.Hour)
	if err := (&fasthttp.LBClient{Clients: []fasthttp.BalancingClient{spy}}).Do(req, nil); err != nil || spy.given < time.Minute {
		t.Errorf("the call was given %v, %v", spy.given, err)
	}
}
