package main

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/valyala/fasthttp"
)

// An upstream answers as the path says, and otherwise with what it was sent.
type upstream struct {
	address string
	hits    atomic.Int32
}

func newUpstream() *upstream {
	ln := listen()
	u := &upstream{address: ln.Addr().String()}
	go func() {
		for {
			go u.serve(must(ln.Accept()))
		}
	}()
	return u
}

func (u *upstream) serve(conn net.Conn) {
	defer conn.Close()
	r, err := http.ReadRequest(bufio.NewReader(conn))
	if err != nil {
		return
	}
	body, _ := io.ReadAll(r.Body)
	u.hits.Add(1)
	const ending = "Connection: close\r\nContent-Length: %d\r\n\r\n%s"
	query := r.URL.Query()
	switch r.URL.Path {
	case "/close":
	case "/silent":
		_, _ = io.Copy(io.Discard, conn)
	case "/cut":
		fmt.Fprintf(conn, "HTTP/1.1 200 OK\r\n"+ending, 9, "cut")
	case "/large-head":
		fmt.Fprintf(conn, "HTTP/1.1 200 OK\r\nX-Large: %s\r\n"+ending, strings.Repeat("x", 6000), 0, "")
	case "/redirect":
		fmt.Fprintf(conn, "HTTP/1.1 %s Go\r\nLocation: %s\r\n"+ending, query.Get("status"), query.Get("to"), 0, "")
	default:
		text := fmt.Sprintf("%s|%s|%s|%s|%s|%s|%s|%s", r.Method, r.Host, r.RequestURI, r.UserAgent(),
			r.Header.Get("Content-Type"), r.Header.Get("Authorization"), r.Header.Get("X-Key"), body)
		fmt.Fprintf(conn, "HTTP/1.1 200 OK\r\nx-lower: 1\r\n"+ending, len(text), text)
	}
}

// dial leads every name to u.
func (u *upstream) dial(string) (net.Conn, error) { return fasthttp.Dial(u.address) }

func request(method, url, body string) *fasthttp.Request {
	req := fasthttp.AcquireRequest()
	req.Header.SetMethod(method)
	req.SetRequestURI(url)
	req.SetBodyString(body)
	return req
}

// call reports the outcome of do, and how many requests u got for it.
func (u *upstream) call(name string, req *fasthttp.Request, do func(*fasthttp.Request, *fasthttp.Response) error) {
	var resp fasthttp.Response
	u.hits.Store(0)
	if err := do(req, &resp); err != nil {
		report("client/"+name, err, u.hits.Load())
		return
	}
	report("client/"+name, resp.StatusCode(), resp.IsBodyStream(), resp.Body(), u.hits.Load())
}

func probeClients() {
	u := newUpstream()
	d := newDice(3)
	c := &fasthttp.Client{Dial: u.dial}
	verbatim := &fasthttp.Client{Dial: u.dial, DisablePathNormalizing: true, Name: "probe"}
	for i := range samples {
		method := d.pick("POST", "PUT", "PATCH")
		url := "http://" + d.pick("a.test", "u:p@B.test:81") + d.path() + "?q" + d.query()
		body := "b" + d.query()
		u.call(fmt.Sprint("seeded/", i), request(method, url, body), c.Do)
		u.call(fmt.Sprint("verbatim/", i), request(method, url, body), verbatim.Do)
	}
	for _, method := range strings.Fields("GET HEAD PUT POST DELETE OPTIONS QUERY") {
		u.call("empty/"+method, request(method, "http://a.test", ""), c.Do)
		u.call("closed/"+method, request(method, "http://a.test/close", ""), c.Do)
	}
	for _, url := range []string{"", "/path", "ftp://a.test/", "http://a.test,b.test/", "http://a.test/a%2Fb", "http://a.test/cut", "http://a.test/large-head"} {
		u.call("url/"+url, request("GET", url, ""), c.Do)
	}
	req := request("GET", "http://a.test/a//b", "")
	req.URI().DisablePathNormalizing = true
	u.call("uri-not-normalized", req, c.Do)
	probeRedirects(u, c)
	probeSettings(u)
}

func probeRedirects(u *upstream, c *fasthttp.Client) {
	follow := func(req *fasthttp.Request, resp *fasthttp.Response) error { return c.DoRedirects(req, resp, 1) }
	for _, status := range strings.Fields("300 301 302 303 307 308") {
		url := "http://a.test/redirect?to=/a//b&status=" + status
		for _, method := range []string{"POST", "PUT"} {
			req := request(method, url, "body")
			u.call("redirect/"+status+"/"+method, req, follow)
			report("client/redirect/"+status+"/"+method+"/final", req.URI().String())
		}
		req := request("POST", url, "")
		req.SetBodyStream(strings.NewReader("body"), -1)
		u.call("redirect/"+status+"/stream", req, follow)
	}
	for _, to := range []string{"", "/same", "mailto:a@a.test", "ftp://a.test/", "http://b.test/", "/redirect%3Fstatus=302%26to=/"} {
		req := request("GET", "http://a.test/redirect?status=302&to="+to, "")
		req.Header.Set("Authorization", "secret")
		req.Header.Set("X-Key", "secret")
		u.call("redirect/to/"+to, req, follow)
	}
	status, body, err := c.Get([]byte("old"), "http://a.test/redirect?status=302&to=/got")
	report("client/Get", status, body, err)
	var form fasthttp.Args
	form.Set("a", "b c")
	status, body, err = c.Post(nil, "http://a.test/", &form)
	report("client/Post", status, body, err)
	_, _, err = c.GetTimeout(nil, "http://a.test/silent", 100*time.Millisecond)
	report("client/GetTimeout", err)
}

func probeSettings(u *upstream) {
	const wait = 200 * time.Millisecond
	for name, c := range map[string]*fasthttp.HostClient{
		"body-limit": {MaxResponseBodySize: 3}, "streamed": {MaxResponseBodySize: 3, StreamResponseBody: true},
		"no-agent": {NoDefaultUserAgentHeader: true}, "tls-mismatch": {IsTLS: true}, "large-head": {ReadBufferSize: 1000},
		"silent": {ReadTimeout: wait, MaxIdemponentCallAttempts: 2},
		"close":  {RetryIfErr: func(_ *fasthttp.Request, attempts int, _ error) (_, _ bool) { return false, attempts < 3 }},
	} {
		c.Addr = u.address
		do := c.Do
		if name == "streamed" { // the limit does not apply to one who reads the stream
			do = func(req *fasthttp.Request, resp *fasthttp.Response) error {
				check(c.Do(req, resp))
				stream := resp.BodyStream().(fasthttp.ReadCloserWithError)
				body := must(io.ReadAll(stream))
				check(stream.CloseWithError(nil))
				resp.SetBody(body)
				return nil
			}
		}
		u.call("setting/"+name, request("GET", "http://a.test/"+name, ""), do)
	}
	host := &fasthttp.HostClient{Addr: u.address, MaxConns: 1}
	for _, timeout := range []time.Duration{0, wait} {
		u.call(fmt.Sprint("timeout/", timeout), request("GET", "http://a.test/silent", ""), func(req *fasthttp.Request, resp *fasthttp.Response) error {
			return host.DoTimeout(req, resp, timeout)
		})
	}
	held := must(host.AcquireConn(0, false))
	u.call("no-free-conns", request("GET", "http://a.test/", ""), host.Do)
	host.CloseConn(held)
	u.call("no-host", request("GET", "/path", ""), host.Do)
	u.call("balanced", request("GET", "http://a.test/", ""), (&fasthttp.LBClient{Clients: []fasthttp.BalancingClient{host}}).Do)
	u.call("pipelined", request("GET", "http://a.test/", ""), (&fasthttp.PipelineClient{Addr: u.address}).Do)

	mute := listen() // it accepts nothing, and so shakes no hands
	defer mute.Close()
	u.call("handshake", request("GET", "https://a.test/", ""), (&fasthttp.HostClient{Addr: mute.Addr().String(), IsTLS: true, WriteTimeout: wait}).Do)
	gone := listen()
	check(gone.Close())
	u.call("refused", request("GET", "http://a.test/", ""), (&fasthttp.HostClient{Addr: gone.Addr().String()}).Do)
	u.call("second-address", request("GET", "http://a.test/", ""), (&fasthttp.HostClient{Addr: gone.Addr().String() + "," + u.address}).Do)
}
