package client_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/zstd"

	"github.com/tinehttp/tine/client"
	"github.com/tinehttp/tine/internal/poison"
	"github.com/tinehttp/tine/internal/race"
)

func TestBodiesOfAllSizesShareOneConnection(t *testing.T) {
	echo := func(w http.ResponseWriter, r *http.Request) { _, _ = w.Write(must(io.ReadAll(r.Body))) }
	for _, s := range []*site{serve(t, echo), serveTLS(t, echo)} {
		c := use(t, &client.Client{TLSConfig: s.transport().TLSClientConfig})
		for _, size := range []int{0, 1, 4096, 32 << 10, 32<<10 + 1, 3 << 20, 5} {
			body := bytes.Repeat([]byte("0123456"), size/7+1)[:size]
			if resp := must(c.Post(t.Context(), s.URL, "text/plain", body)); !bytes.Equal(resp.Body(), body) {
				t.Errorf("%d bytes came back as %d others", size, len(resp.Body()))
			}
		}
		equal(t, "remote address", must(c.Get(t.Context(), s.URL)).RemoteAddr().String(), s.Listener.Addr().String())
		equal(t, "connections", s.conns.Load(), 1)
	}
}

func TestHeadOnTheWire(t *testing.T) {
	heads := make(chan string, 1)
	address := strings.TrimPrefix(mock(t, func(p *peer) {
		heads <- p.head()
		p.say("HTTP/1.1 204 No Content\r\nConnection: close\r\n\r\n")
	}), "http://")
	c := use(t, &client.Client{Address: address, NoUserAgent: true})
	for _, test := range []struct {
		method, url, want string
		edit              func(*client.Request)
	}{
		{"GET", "http://h/a%2Fb%2Bc", "GET /a%2Fb%2Bc HTTP/1.1|Host: h|", nil},
		{"GET", "http://h/a//b/../c?x=%2f+&&#top", "GET /a//b/../c?x=%2f+&& HTTP/1.1|Host: h|", nil},
		{"GET", "HTTP://H:81?", "GET /? HTTP/1.1|Host: h:81|", nil},
		{"GET", "http://bücher.test/ü b", "GET /%C3%BC%20b HTTP/1.1|Host: xn--bcher-kva.test|", nil},
		{"POST", "http://u:p%40@[::1]/", "POST / HTTP/1.1|Host: [::1]|Authorization: Basic dTpwQA==|Content-Length: 0|", nil},
		{"GET", "http://[fe80::1%25eth0]:81/", "GET / HTTP/1.1|Host: [fe80::1]:81|", nil},
		{"CONNECT", "http://h", "CONNECT h:80 HTTP/1.1|Host: h|", nil},
		{"CONNECT", "http://h:", "CONNECT h:80 HTTP/1.1|Host: h:|", nil},
		{"CONNECT", "http://[::1]", "CONNECT [::1]:80 HTTP/1.1|Host: [::1]|", nil},
		{"CONNECT", "http://[::1]:25", "CONNECT [::1]:25 HTTP/1.1|Host: [::1]:25|", nil},
		{"GET", "http://h/", "GET / HTTP/1.1|Host: other|X: a  B: c|Connection: close|", func(r *client.Request) {
			r.UseHostHeader = true
			r.Header.SetHost("other")
			r.Header.Set("X", "a\r\nB: c")
			r.Header.SetContentLength(9)
			r.SetConnectionClose()
		}},
		{"PUT", "http://h/", "PUT / HTTP/1.1|Host: h|Content-Type: application/x-www-form-urlencoded|Content-Length: 3|",
			func(r *client.Request) { r.PostArgs().Set("a", "b") }},
	} {
		req := request(test.method, test.url, "")
		if test.edit != nil {
			test.edit(req)
		}
		before := req.Header.String()
		do(t, c, req)
		equal(t, test.url, strings.ReplaceAll(<-heads, "\r\n", "|"), test.want+"|")
		equal(t, "the request afterwards", req.Header.String(), before)
	}
}

func TestInvalidURLs(t *testing.T) {
	c := use(t, &client.Client{Dial: func(context.Context, string, string) (net.Conn, error) { return nil, errors.New("dialled") }})
	for _, url := range []string{"", "/path", "h.test/path", "ftp://h.test/", "http://", "http://:80/", "http://a b/", "http://h.test/\r\n"} {
		_, err := c.Get(t.Context(), url)
		fails(t, err, client.StepPrepare, client.ErrInvalidURL)
	}
	req := request("GET", "http://h.test/", "")
	req.SetHost("h.test\r\nX: y")
	fails(t, c.Do(t.Context(), req, new(client.Response)), client.StepPrepare, client.ErrInvalidURL)
}

func TestResponsesInEveryFraming(t *testing.T) {
	long := strings.Repeat("x", 40<<10)
	for _, test := range []struct {
		name, method, reply, body, trailer string
		kept                               int
	}{
		{"chunks", "GET", "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n1;x\r\no\r\n1\r\nk\r\n0\r\nSum: 7\r\n\r\n", "ok", "7", 1},
		{"until close", "GET", "HTTP/1.0 200 OK\r\n\r\nok", "ok", "", 0},
		{"close", "GET", "HTTP/1.1 200 OK\r\nconnection: CLOSE\r\ncontent-length: 2\r\n\r\nok", "ok", "", 0},
		{"interim", "GET", "HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 103 Early Hints\r\nLink: x\r\n\r\n" + okReply, "ok", "", 1},
		{"close in an interim", "GET", "HTTP/1.1 103 Early Hints\r\nConnection: close\r\n\r\n" + okReply, "ok", "", 0},
		{"bare LF", "GET", "HTTP/1.1 200\nContent-Length: 2\n\nok", "ok", "", 1},
		{"HEAD", "HEAD", "HTTP/1.1 200 OK\r\nContent-Length: 99999999999\r\n\r\n", "", "", 1},
		{"304", "GET", "HTTP/1.1 304 Not Modified\r\nContent-Length: 5\r\n\r\n", "", "", 1},
		{"101", "GET", "HTTP/1.1 101 Switching Protocols\r\n\r\n", "", "", 0},
		{"long head", "GET", "HTTP/1.1 200 OK\r\nX: " + long + "\r\nContent-Length: 2\r\n\r\nok", "ok", "", 1},
	} {
		for _, streamed := range []bool{false, true} {
			t.Run(fmt.Sprint(test.name, streamed), func(t *testing.T) {
				url := mock(t, func(p *peer) {
					p.head()
					for piece := range slices.Chunk([]byte(test.reply), 1+len(test.reply)/100) {
						p.say(string(piece))
					}
					if test.kept == 0 {
						p.Close()
					}
				})
				c := use(t, &client.Client{})
				resp := &client.Response{StreamBody: streamed}
				equal(t, "error", c.Do(t.Context(), request(test.method, url, ""), resp), nil)
				equal(t, "body", string(resp.Body()), test.body)
				equal(t, "trailer", string(resp.Header.PeekTrailer("Sum")), test.trailer)
				equal(t, "pool", c.Stats(), client.Stats{Open: test.kept, Idle: test.kept})
			})
		}
	}
}

func TestFaultyResponses(t *testing.T) {
	const ok, chunked = "HTTP/1.1 200 OK\r\n", "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"
	for _, test := range []struct {
		reply string
		step  client.Step
		cause error
	}{
		{"", client.StepReadHead, client.ErrConnectionClosed},
		{ok + "Content-", client.StepReadHead, io.ErrUnexpectedEOF},
		{"SSH-2.0-x\r\n", client.StepReadHead, client.ErrInvalidResponse},
		{ok + "Content-Length: 1\r\nContent-Length: 2\r\n\r\nok", client.StepReadHead, client.ErrInvalidResponse},
		{ok + "Transfer-Encoding: gzip\r\n\r\n", client.StepReadHead, client.ErrInvalidResponse},
		{strings.Repeat("HTTP/1.1 102 Processing\r\n\r\n", 20000), client.StepReadHead, client.ErrHeadTooLarge},
		{ok + "A: " + strings.Repeat("b", 512<<10), client.StepReadHead, client.ErrHeadTooLarge},
		{ok + strings.Repeat("A: b\r\n", 20000), client.StepReadHead, client.ErrHeadTooLarge},
		{ok + "Content-Length: 3\r\n\r\nok", client.StepReadBody, io.ErrUnexpectedEOF},
		{chunked + "2\r\nok\r\n", client.StepReadBody, io.ErrUnexpectedEOF},
		{chunked + "zz\r\n", client.StepReadBody, client.ErrInvalidResponse},
		{chunked + strings.Repeat("1\r\nx\r\n", 101), client.StepReadBody, client.ErrBodyTooLarge},
		{ok + "\r\n" + strings.Repeat("x", 101), client.StepReadBody, client.ErrBodyTooLarge},
	} {
		url := mock(t, func(p *peer) { p.head(); p.say(test.reply); p.Close() })
		c := use(t, &client.Client{MaxResponseBodySize: 100})
		resp := new(client.Response)
		e := failure(t, c.Do(t.Context(), request("GET", url, ""), resp), test.step, test.cause)
		equal(t, "host", "http://"+e.Host, url)
		equal(t, "sent", e.Sent, true)
		equal(t, "body", string(resp.Body()), "")
	}
}

func TestCertificatesAreVerified(t *testing.T) {
	s := serveTLS(t, sayOK)
	trusting := s.transport().TLSClientConfig
	dial := func(ctx context.Context, network, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, network, s.Listener.Addr().String())
	}
	for url, c := range map[string]*client.Client{
		s.URL:                 {},
		"https://other.test/": {TLSConfig: trusting, Dial: dial, Proxy: client.ProxyURL(nil)},
	} {
		_, err := use(t, c).Get(t.Context(), url)
		if _, ok := errors.AsType[*tls.CertificateVerificationError](failure(t, err, client.StepHandshake, nil)); !ok {
			t.Errorf("%s: %v", url, err)
		}
	}
}

func TestZoneIsNoPartOfTheServersName(t *testing.T) {
	s := serveTLS(t, sayOK) // its certificate names ::1
	c := use(t, &client.Client{TLSConfig: s.transport().TLSClientConfig, Proxy: client.ProxyURL(nil)})
	c.Dial = func(ctx context.Context, network, address string) (net.Conn, error) {
		equal(t, "address", address, "[::1%eth0]:443")
		return new(net.Dialer).DialContext(ctx, network, s.Listener.Addr().String())
	}
	equal(t, "body", fetch(t, c, "GET", "https://[::1%25eth0]/"), "ok")
}

func TestIPv6(t *testing.T) {
	ln, err := net.Listen("tcp", "[::1]:0")
	if err != nil {
		t.Skip(err)
	}
	address := mockOn(t, ln, func(p *peer) { p.answerAll(okReply) })
	equal(t, "body", fetch(t, use(t, &client.Client{}), "GET", "http://"+address), "ok")
}

func TestUnixSocket(t *testing.T) {
	path := mockOn(t, must(net.Listen("unix", filepath.Join(t.TempDir(), "s"))), func(p *peer) { p.answerAll(okReply) })
	c := use(t, &client.Client{Address: "unix:" + path})
	equal(t, "bodies", fetch(t, c, "GET", "http://a/")+fetch(t, c, "POST", "http://b/"), "okok")
	equal(t, "connections", c.Stats().Open, 1)
}

func TestDecompression(t *testing.T) {
	text := strings.Repeat("tine ", 1000)
	s := serve(t, func(w http.ResponseWriter, r *http.Request) {
		coding := r.URL.Path[1:]
		w.Header().Set("Content-Encoding", coding)
		w.Header().Set("Asked", r.Header.Get("Accept-Encoding"))
		var encoder io.WriteCloser = gzip.NewWriter(w)
		switch {
		case r.URL.RawQuery == "corrupt":
			sayOK(w, r)
			return
		case coding == "br":
			encoder = brotli.NewWriter(w)
		case coding == "zstd":
			encoder = must(zstd.NewWriter(w))
		}
		w.(http.Flusher).Flush()
		_, _ = io.WriteString(encoder, text)
		encoder.Close()
	})
	c := use(t, &client.Client{Decompress: true})
	small := use(t, &client.Client{Decompress: true, MaxResponseBodySize: 4999})
	for _, coding := range []string{"gzip", "br", "zstd"} {
		req := request("GET", s.URL+"/"+coding, "")
		for _, resp := range []*client.Response{do(t, c, req), openStream(t.Context(), t, c, req)} {
			equal(t, coding+" is decoded", string(resp.Body()) == text, true)
			equal(t, "coding", string(resp.Header.ContentEncoding()), "")
			equal(t, "offer", string(resp.Header.Peek("Asked")), "gzip, br, zstd")
		}
		equal(t, "idle", c.Stats().Idle, 1)
		fails(t, small.Do(t.Context(), req, new(client.Response)), client.StepDecompress, client.ErrBodyTooLarge)
		_, err := openStream(t.Context(), t, small, req).BodyUncompressed()
		fails(t, err, client.StepReadBody, client.ErrBodyTooLarge)
	}
	req := request("GET", s.URL+"/gzip?corrupt", "")
	fails(t, c.Do(t.Context(), req, new(client.Response)), client.StepDecompress, nil)
	_, err := io.ReadAll(openStream(t.Context(), t, c, req).BodyStream())
	fails(t, err, client.StepDecompress, nil)
	req.Header.Set("Accept-Encoding", "gzip")
	equal(t, "what the caller asked for itself", string(do(t, c, req).Body()), "ok")
	equal(t, "HEAD", fetch(t, c, "HEAD", s.URL+"/gzip"), "")
}

func TestWarmConnectionAllocatesNothing(t *testing.T) {
	if race.Enabled || poison.Enabled {
		t.Skip("pools drop items under the race detector and in the check mode")
	}
	cancellable, cancel := context.WithTimeout(t.Context(), time.Hour)
	defer cancel()
	for _, test := range []struct {
		name, method string
		ctx          context.Context
		size         int
		delay        time.Duration
		c            *client.Client
	}{
		{"GET", "GET", context.Background(), 0, 0, &client.Client{}},
		{"POST", "POST", context.Background(), 100, 0, &client.Client{}},
		{"cancellable", "GET", cancellable, 0, 0, &client.Client{Timeout: time.Minute, MaxRedirects: 5}},
		{"cancellable and slow", "POST", cancellable, 100, 8 * time.Millisecond, &client.Client{}},
		{"large", "POST", cancellable, 100 << 10, 0, &client.Client{}},
		{"wrapped", "POST", cancellable, 100, 0, &client.Client{Dial: dialOpaque}},
	} {
		reply := fmt.Appendf(nil, "HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s", test.size, make([]byte, test.size))
		url := mock(t, func(p *peer) {
			for length := len(p.head()); length > 0; {
				_, _ = p.in.Discard(test.size)
				time.Sleep(test.delay)
				_, _ = p.Write(reply)
				length, _ = p.in.Discard(length)
			}
		})
		c := use(t, test.c)
		req := new(client.Request)
		resp := new(client.Response)
		body := make([]byte, test.size)
		url += "/path?a=b"
		allocs := testing.AllocsPerRun(30, func() {
			req.Reset()
			req.Header.SetMethod(test.method)
			req.SetRequestURI(url)
			req.SetBodyRaw(body)
			if err := c.Do(test.ctx, req, resp); err != nil || len(resp.Body()) != test.size {
				t.Fatal(err, len(resp.Body()))
			}
		})
		equal(t, "allocations, "+test.name, allocs, 0)
	}
}

// RFC 9112 5.2 has a client read a fold as spaces.
func TestFoldedFields(t *testing.T) {
	const head = "HTTP/1.1 200 OK\r\nPolicy: a;\r\n b;\r\n \r\n\tc \r\nContent-Length:\r\n 2\r\n\r\n"
	for _, head := range []string{head, strings.ReplaceAll(head, "\r", "")} {
		resp := do(t, use(t, &client.Client{}), request("GET", mock(t, func(p *peer) { p.answerAll(head + "ok") }), ""))
		equal(t, "field and body", string(resp.Header.Peek("Policy"))+string(resp.Body()), "a; b; cok")
	}
}

func TestInterimResponsesAreShown(t *testing.T) {
	url := mock(t, func(p *peer) {
		p.answerAll("HTTP/1.1 103 Early Hints\r\nLink: a\r\n\r\nHTTP/1.1 199 x\r\n\r\n" + okReply)
	})
	var shown string
	c := use(t, &client.Client{OnInterim: func(ctx context.Context, head *client.ResponseHeader) {
		equal(t, "context", ctx, t.Context())
		shown += fmt.Sprintf("%d %s|", head.StatusCode(), head.Peek("Link"))
	}})
	resp := do(t, c, request("GET", url, ""))
	equal(t, "shown", shown, "103 a|199 |")
	equal(t, "final", fmt.Sprintf("%d %s%s", resp.StatusCode(), resp.Header.Peek("Link"), resp.Body()), "200 ok")
}
