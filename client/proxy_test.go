package client_test

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/tinehttp/tine/client"
)

// relay joins p to s, whatever host was asked for.
func (p *peer) relay(s *site) {
	origin := must(net.Dial("tcp", s.Listener.Addr().String()))
	go func() {
		_, _ = io.Copy(origin, p.in)
		origin.Close()
	}()
	_, _ = io.Copy(p, origin)
}

// onlyDial is a dialler that refuses any other address.
func onlyDial(allowed string) func(context.Context, string, string) (net.Conn, error) {
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		if address != allowed {
			return nil, fmt.Errorf("refused %s", address)
		}
		return new(net.Dialer).DialContext(ctx, network, address)
	}
}

func viaProxy(t *testing.T, proxy string) *client.Client {
	u := must(url.Parse(proxy))
	return use(t, &client.Client{Proxy: client.ProxyURL(u), Dial: onlyDial(u.Host), NoUserAgent: true})
}

func TestHTTPProxy(t *testing.T) {
	heads := make(chan string, 1)
	s := serveTLS(t, redirector)
	script := func(p *peer) {
		head := p.head()
		heads <- strings.ReplaceAll(head, "\r\n", "|")
		if strings.HasPrefix(head, "CONNECT") {
			p.say("HTTP/1.1 200 Connection established\r\n\r\n")
			p.relay(s)
		} else {
			p.say("HTTP/1.0 200 OK\r\nContent-Length: 2\r\n\r\nok")
		}
	}
	for _, proxy := range []string{mock(t, script), "https://" + mockOn(t, listenTLS(s), script)} {
		c := viaProxy(t, strings.Replace(proxy, "//", "//u:p@", 1))
		c.TLSConfig = s.transport().TLSClientConfig
		equal(t, "body", fetch(t, c, "GET", "http://h.test/a//b?c"), "ok")
		equal(t, "head", <-heads, "GET http://h.test/a//b?c HTTP/1.1|Host: h.test|Proxy-Authorization: Basic dTpw||")
		for _, method := range []string{"GET", "POST"} {
			equal(t, "through the tunnel", seen(do(t, c, request(method, "https://example.com/x", ""))), method+" /x")
		}
		equal(t, "head", <-heads, "CONNECT example.com:443 HTTP/1.1|Host: example.com:443|Proxy-Authorization: Basic dTpw||")
		must(c.Connect(t.Context(), "h.test:25")).Close()
		equal(t, "Connect", strings.Fields(<-heads)[1], "h.test:25")
	}
	named := viaProxy(t, mock(t, script))
	named.NoUserAgent = false
	must(named.Connect(t.Context(), "h.test:25")).Close()
	equal(t, "head", <-heads, "CONNECT h.test:25 HTTP/1.1|Host: h.test:25|User-Agent: tine||")

	c := viaProxy(t, mock(t, script))
	c.Address = "fixed.test:81"
	fetch(t, c, "GET", "http://h.test/")
	equal(t, "with an Address", strings.Fields(<-heads)[1], "http://fixed.test:81/")
}

func TestSOCKS5Proxy(t *testing.T) {
	s := serve(t, sayOK)
	asked := make(chan string, 1)
	proxy := mock(t, func(p *peer) {
		take := func(n int) string {
			b := make([]byte, n)
			must(io.ReadFull(p.in, b))
			return string(b)
		}
		counted := func(skip int) string { return take(int(take(skip + 1)[skip])) }
		counted(1)
		p.say("\x05\x02")
		credentials := counted(1) + ":" + counted(0)
		p.say("\x01\x00")
		asked <- credentials + "@" + counted(4) + take(2)
		p.say("\x05\x00\x00\x01\x00\x00\x00\x00\x00\x00")
		p.relay(s)
	})
	c := viaProxy(t, strings.Replace(proxy, "http://", "socks5://u:p@", 1))
	equal(t, "bodies", fetch(t, c, "GET", "http://h.test/")+fetch(t, c, "POST", "http://h.test:80/"), "okok")
	equal(t, "request", <-asked, "u:p@h.test\x00\x50")
}

func TestFailingProxies(t *testing.T) {
	refusing := mock(t, func(p *peer) { p.answerAll("HTTP/1.1 407 x\r\n\r\n") })
	_, err := viaProxy(t, refusing).Get(t.Context(), "https://h.test/")
	equal(t, "error", failure(t, err, client.StepProxy, nil).Error(),
		"tine: h.test: connect through proxy: the proxy answered 407 Proxy Authentication Required")
	silent := mock(t, func(*peer) {})
	for _, scheme := range []string{"http", "https", "socks5"} {
		c := viaProxy(t, strings.Replace(silent, "http", scheme, 1))
		c.DialTimeout = 20 * time.Millisecond
		_, err = c.Get(t.Context(), "https://h.test/")
		fails(t, err, client.StepProxy, client.ErrTimeout)
	}
}

func TestProxyVariables(t *testing.T) {
	for _, test := range []struct{ environment, url, dialled string }{
		{"", "http://h.test/", "h.test:80"},
		{"HTTP_PROXY=p.test:1", "http://h.test/", "p.test:1"},
		{"HTTP_PROXY=p.test:1", "https://h.test/", "h.test:443"},
		{"https_proxy=http://p.test", "https://h.test/", "p.test:80"},
		{"ALL_PROXY=socks5://p.test", "https://h.test/", "p.test:1080"},
		{"ALL_PROXY=socks5://p.test NO_PROXY=.test", "https://h.test/", "h.test:443"},
		{"HTTP_PROXY=p.test:1", "http://127.0.0.1/", "127.0.0.1:80"},
	} {
		for _, name := range []string{"HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY"} {
			t.Setenv(name, "")
			t.Setenv(strings.ToLower(name), "")
		}
		for setting := range strings.FieldsSeq(test.environment) {
			name, value, _ := strings.Cut(setting, "=")
			t.Setenv(name, value)
		}
		_, err := use(t, &client.Client{Dial: onlyDial("")}).Get(t.Context(), test.url)
		if err == nil || !strings.HasSuffix(err.Error(), "refused "+test.dialled) {
			t.Errorf("%q, %s: %v", test.environment, test.url, err)
		}
	}
}
