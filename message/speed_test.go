package message

import (
	"bufio"
	"io"
	"strings"
	"testing"

	"github.com/tinehttp/tine/internal/fields"
	"github.com/tinehttp/tine/internal/http1"
	"github.com/tinehttp/tine/internal/poison"
	"github.com/tinehttp/tine/internal/race"
)

const (
	helloHead = "GET /hello HTTP/1.1\r\nHost: localhost:8080\r\n\r\n"
	appHead   = "GET /api/items?id=42&sort=name HTTP/1.1\r\nHost: localhost:8080\r\n" +
		"User-Agent: Mozilla/5.0 (X11; Linux x86_64; rv:140.0) Gecko/20100101 Firefox/140.0\r\n" +
		"Accept: text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8\r\n" +
		"Accept-Language: en-US,en;q=0.5\r\nAccept-Encoding: gzip, deflate, br, zstd\r\n" +
		"Cookie: theme=dark; sid=0123456789abcdef\r\nX-Request-Id: 7f3a9c\r\nConnection: keep-alive\r\n\r\n"
)

func hello(req *Request, resp *Response) {
	if string(req.URI().Path()) == "/hello" {
		resp.SetBodyString("Hello, World!")
	}
}

func app(req *Request, resp *Response) {
	resp.Header.SetBytesV("X-Request-Id", req.Header.Peek("X-Request-Id"))
	resp.Header.SetContentType("application/json")
	resp.SetBody(req.URI().Path())
	resp.AppendBody(req.URI().QueryArgs().Peek("id"))
	resp.AppendBody(req.Header.Cookie("sid"))
}

// exchange returns what a server does with the messages for each request.
func exchange(head *fields.Head, handle func(*Request, *Response)) func() {
	var req Request
	var resp Response
	var out []byte
	date := []byte("Sun, 06 Nov 1994 08:49:37 GMT")
	return func() {
		loadRequestHead(&req, head, false)
		handle(&req, &resp)
		out = http1.AppendResponseHead(out[:0], responseHead(&resp.Header), &fields.Framing{Length: int64(len(resp.Body())), Date: date})
		req.Reset()
		resp.Reset()
	}
}

func TestNothingAllocatesWhenWarm(t *testing.T) {
	if race.Enabled || poison.Enabled {
		t.Skip("pools drop items under the race detector and in the check mode")
	}
	form := []byte("a=1&b=%20")
	large := make([]byte, 1<<20)
	key := []byte("key")
	source := strings.NewReader("")
	r := bufio.NewReader(source)
	w := bufio.NewWriter(io.Discard)
	for name, handle := range map[string]func(*Request, *Response){
		"hello": hello,
		"app":   app,
		"form": func(req *Request, _ *Response) {
			req.Header.SetContentType(urlEncodedType)
			req.SetBodyRaw(form)
			req.FormValue("b")
			req.FormValue("missing")
		},
		"iteration": func(req *Request, resp *Response) {
			for name, value := range req.Header.All() {
				resp.Header.AddBytesKV(name, value)
			}
			for name, value := range req.Header.Cookies() {
				req.URI().QueryArgs().SetBytesKV(name, value)
			}
			for _, value := range req.URI().QueryArgs().All() {
				resp.AppendBody(value)
			}
			resp.Header.VisitAll(func(name, _ []byte) { resp.Header.PeekAll(asString(name)) })
			for name := range resp.Header.All() {
				resp.AppendBody(name)
			}
			for name := range resp.Header.Cookies() {
				resp.AppendBody(name)
			}
			req.Header.HasAcceptEncoding("br")
		},
		"cookie": func(req *Request, resp *Response) {
			cookie := AcquireCookie()
			_ = cookie.Parse("a=1; Expires=Wed, 02 Jan 2030 03:04:05 GMT; Path=/x")
			resp.Header.SetCookie(cookie)
			ReleaseCookie(cookie)
			resp.Header.DelClientCookie("old")
			req.Header.SetCookie("sid", "new")
		},
		"redirect": func(req *Request, resp *Response) {
			target := AcquireURI()
			req.URI().CopyTo(target)
			target.Update("../a%20b?c")
			resp.Header.SetBytesV(HeaderLocation, target.FullURI())
			ReleaseURI(target)
		},
		"user values": func(req *Request, resp *Response) {
			req.SetUserValue("a", resp)
			req.SetUserValueBytes(key, resp)
			req.UserValueBytes(key)
		},
		"large body": func(_ *Request, resp *Response) { resp.SetBody(large) },
		"wire": func(req *Request, resp *Response) {
			source.Reset("HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nab" + appHead)
			must(t, resp.Read(r))
			must(t, req.Read(r))
			req.SetHost("other")
			must(t, req.Write(w))
			must(t, resp.Write(w))
			must(t, w.Flush())
		},
	} {
		run := exchange(parseHead(t, appHead), handle)
		run()
		want(t, "allocations of "+name, testing.AllocsPerRun(50, run), 0)
	}
}

func BenchmarkHello(b *testing.B) { benchmark(b, exchange(parseHead(b, helloHead), hello)) }
func BenchmarkApp(b *testing.B)   { benchmark(b, exchange(parseHead(b, appHead), app)) }

func benchmark(b *testing.B, run func()) {
	b.ReportAllocs()
	for b.Loop() {
		run()
	}
}
