package client_test

import (
	"bufio"
	"context"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/tinehttp/tine/client"
)

// tunnelTo is a proxy that leads to s whatever it is asked, and reports what that was.
func tunnelTo(t *testing.T, s *site, asked chan<- string) string {
	return mock(t, func(p *peer) {
		asked <- strings.ReplaceAll(p.head(), "\r\n", "|")
		p.say("HTTP/1.1 200 OK\r\n\r\n")
		p.relay(s)
	})
}

// socksTo is tunnelTo for SOCKS5. It reports the type and the bytes of the address.
func socksTo(t *testing.T, s *site, asked chan<- string) string {
	return strings.Replace(mock(t, func(p *peer) {
		buf := make([]byte, 300)
		must(p.Read(buf))
		p.say("\x05\x00")
		asked <- string(buf[3:must(p.Read(buf))])
		p.say("\x05\x00\x00\x01\x00\x00\x00\x00\x00\x00")
		p.relay(s)
	}), "http", "socks5", 1)
}

func TestFieldsForAProxyReachOnlyAProxy(t *testing.T) {
	show := func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, r.Header.Get("Proxy-Authorization")+r.Header.Get("Proxy-Connection")+r.Header.Get("Other"))
	}
	plain := serve(t, show)
	secure := serveTLS(t, show)
	asked := make(chan string, 9)
	through := func(proxy string) *client.Client {
		return &client.Client{Proxy: client.ProxyURL(must(url.Parse(proxy)))}
	}
	connector := through(tunnelTo(t, plain, asked))
	dialTunnel := func(ctx context.Context, _, address string) (net.Conn, error) { return connector.Connect(ctx, address) }
	for name, test := range map[string]struct {
		c         *client.Client
		url, want string
	}{
		"no proxy":           {&client.Client{}, plain.URL, "o"},
		"an Address":         {&client.Client{Address: plain.Listener.Addr().String()}, plain.URL, "o"},
		"a tunnel":           {through(tunnelTo(t, secure, asked)), secure.URL, "o"},
		"SOCKS":              {through(socksTo(t, plain, asked)), plain.URL, "o"},
		"a dialler's tunnel": {&client.Client{Dial: dialTunnel, DialsProxy: true}, plain.URL, "o"},
		"an HTTP proxy":      {through(plain.URL), "http://h.test/", "aco"},
		"DialsProxy":         {&client.Client{DialsProxy: true}, plain.URL, "aco"},
	} {
		c := use(t, test.c)
		c.TLSConfig = secure.transport().TLSClientConfig
		for _, raw := range []bool{false, true} {
			req := request("GET", test.url, "")
			if raw {
				req.Header.DisableSpecialHeader()
				req.Header.Set("Host", "h.test")
			}
			req.Header.Set("proxy-authorization", "a")
			req.Header.Set("Other", "o")
			req.Header.Set("Proxy-Connection", "c")
			equal(t, name, string(do(t, c, req).Body()), test.want)
		}
	}
}

func TestZoneReachesNoProxy(t *testing.T) {
	const host = "[fe80::1%25eth0]"
	s := serve(t, sayOK)
	asked := make(chan string, 1)
	c := viaProxy(t, tunnelTo(t, s, asked))
	must(c.Connect(t.Context(), host+":25")).Close()
	equal(t, "tunnel", <-asked, "CONNECT [fe80::1]:25 HTTP/1.1|Host: [fe80::1]:25||")
	for method, want := range map[string]string{"HEAD": "HEAD http://[fe80::1]/ ", "CONNECT": "CONNECT [fe80::1]:80 "} {
		c.CloseIdleConnections()
		do(t, c, request(method, "http://"+host+"/", ""))
		equal(t, method, <-asked, want+"HTTP/1.1|Host: [fe80::1]||")
	}
	fetch(t, viaProxy(t, socksTo(t, s, asked)), "GET", "http://"+host+"/")
	equal(t, "SOCKS", <-asked, "\x04"+string(net.ParseIP("fe80::1"))+"\x00\x50")
	equal(t, "Write names it", strings.Contains(request("GET", "http://"+host+"/", "").String(), "eth0"), false)
}

func TestMalformedProxyVariableFailsTheCall(t *testing.T) {
	for _, name := range []string{"HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY"} {
		t.Setenv(name, "")
		t.Setenv(strings.ToLower(name), "")
	}
	t.Setenv("NO_PROXY", "exempt.test")
	for name, scheme := range map[string]string{"http_proxy": "http", "HTTPS_PROXY": "https", "ALL_PROXY": "https"} {
		for _, value := range []string{
			"http://u:secret%@p.test", "socks5://u:secret @p.test", "u:1/secret@p.test", "http://u:#secret@p.test", "secret?@p.test",
			"p.test:port", "http://[::1", "http://", "http:/p.test", "socks4://p.test", "://p.test", " ", `"http://p.test"`,
		} {
			t.Setenv(name, value)
			c := use(t, &client.Client{Dial: onlyDial("")})
			_, err := c.Get(t.Context(), scheme+"://h.test/")
			text := failure(t, err, client.StepProxy, nil).Error()
			if strings.Contains(text, "refused") || strings.Contains(text, "secret") || !strings.Contains(text, strings.ToUpper(name)) {
				t.Errorf("%s=%s: %s", name, value, text)
			}
			_, err = c.Get(t.Context(), scheme+"://exempt.test/")
			fails(t, err, client.StepDial, nil)
		}
		t.Setenv(name, "")
	}
	equal(t, "with spaces around it", must(client.ParseProxy(" u:p%2F@p.test:1\n")).String(), "http://u:p%2F@p.test:1")
}

func TestRedirectToAnotherOriginCarriesNothingPrivate(t *testing.T) {
	heads := make(chan string, 1)
	away := mock(t, func(p *peer) {
		head := p.head()
		heads <- strings.ReplaceAll(head, "\r\n", "|")
		p.say(okReply)
	})
	home := serveTLS(t, redirector)
	c := use(t, &client.Client{MaxRedirects: 1, NoUserAgent: true, DialsProxy: true, TLSConfig: home.transport().TLSClientConfig})
	req := request("PUT", strings.Replace(home.URL, "//", "//u:p@", 1)+"/307?"+away, "")
	req.UseHostHeader = true
	for _, name := range []string{"Host", "Referer", "Origin", "Cookie", "Authorization", "Proxy-Authorization", "Signature"} {
		req.Header.Set(name, "private")
	}
	req.Header.Set("Trailer", "Signature")
	do(t, c, req)
	equal(t, "head", <-heads, "PUT / HTTP/1.1|Host: "+strings.TrimPrefix(away, "http://")+"|Content-Length: 0||")
}

func TestReceivedRequestGoesOnWithThePathThatWasChecked(t *testing.T) {
	receive := func() *client.Request {
		req := new(client.Request)
		wire := "GET /admin/../x//y%2Fz?a HTTP/1.1\r\nHost: h.test\r\n\r\n"
		equal(t, "error", req.Read(bufio.NewReader(strings.NewReader(wire))), nil)
		return req
	}
	equal(t, "Write", strings.Fields(receive().String())[1], "/x/y%2Fz?a")
	targets := make(chan string, 2)
	c := piped(t, &client.Client{MaxRedirects: 1}, func(p *peer) {
		for _, reply := range []string{"HTTP/1.1 302 Found\r\nLocation: ?b\r\n" + sized, okReply} {
			targets <- strings.Fields(p.head())[1]
			p.say(reply)
		}
	})
	do(t, c, receive())
	equal(t, "Do, and its redirect", <-targets+" "+<-targets, "/x/y%2Fz?a /x/y%2Fz?b")
}
