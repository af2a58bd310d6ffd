package msgops_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tinehttp/tine/internal/fields"
	"github.com/tinehttp/tine/internal/http1"
	"github.com/tinehttp/tine/internal/msgops"
	"github.com/tinehttp/tine/internal/poison"
	"github.com/tinehttp/tine/internal/race"
	"github.com/tinehttp/tine/message"
)

const (
	plainFields = "Host: localhost\r\nUser-Agent: bench/1.0\r\n" +
		"Accept: text/plain,text/html;q=0.9,application/xhtml+xml;q=0.9,application/xml;q=0.8,*/*;q=0.7\r\n" +
		"Connection: keep-alive\r\n"
	browserFields = "Host: localhost\r\nConnection: keep-alive\r\n" +
		"User-Agent: Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/140.0.0.0 Safari/537.36\r\n" +
		"Accept: text/html,application/xhtml+xml,application/xml;q=0.9,image/avif,image/webp,image/apng,*/*;q=0.8\r\n" +
		"Accept-Encoding: gzip, deflate, br, zstd\r\nAccept-Language: en-GB,en;q=0.9\r\n" +
		"Referer: http://localhost/account/orders?page=1\r\n" +
		"Cookie: theme=dark; session=5f2b8c1e9a7d4036b1c8e4f7a2d90b63; consent=necessary%2Canalytics; visitor=1.2.1184027753.1767225600\r\n" +
		"Sec-Fetch-Dest: document\r\nSec-Fetch-Mode: navigate\r\nSec-Fetch-Site: same-origin\r\nUpgrade-Insecure-Requests: 1\r\n"

	getHello = "GET / HTTP/1.1\r\n"
	getApp   = "GET /app?user=ada&page=2 HTTP/1.1\r\n"
)

type handler func(*message.Request, *message.Response)

var shapes = []struct {
	name, head string
	handle     handler
}{
	{"hello", getHello + plainFields, hello},
	{"browser", getHello + browserFields, hello},
	{"app", getApp + browserFields, app},
	{"lowercase", getApp + strings.ToLower(browserFields), app},
	{"longpath", "GET /api/v2/customers/1184027753/orders/2027-01-02/invoice.pdf?download=true&language=en-GB HTTP/1.1\r\n" + plainFields, hello},
	{"post", "POST /hello HTTP/1.1\r\n" + plainFields + "Content-Type: application/json\r\nContent-Length: 1024\r\n", hello},
	{"largehead", getHello + plainFields + strings.Repeat("X-Context: "+strings.Repeat("a", 120)+"\r\n", 60), hello},
	{"status", getHello + plainFields, notFound},
	{"manyfields", getHello + plainFields, manyFields},
	{"similarfields", getHello + plainFields, similarFields},
	{"serverfields", getHello + plainFields, serverFields},
	{"setcookie", getHello + plainFields, setCookies},
	{"iterate", getHello + browserFields, iterate},
}

func hello(req *message.Request, resp *message.Response) {
	if len(req.Path()) > 0 {
		resp.Header.SetContentType("text/plain; charset=utf-8")
		resp.SetBodyString("Hello, World!")
	}
}

func app(req *message.Request, resp *message.Response) {
	resp.Header.Set("Cache-Control", "private, max-age=0")
	resp.Header.SetContentType("application/json")
	for _, value := range [...][]byte{req.Path(), req.QueryArgs().Peek("user"), req.Header.Cookie("session"), req.Header.Peek("Accept-Language")} {
		resp.AppendBodyString(`,"key":"`)
		resp.AppendBody(value)
		resp.AppendBodyString(`"`)
	}
}

func notFound(req *message.Request, resp *message.Response) {
	hello(req, resp)
	resp.SetStatusCode(message.StatusNotFound)
}

var twentyNames = strings.Fields(`Cache-Control Vary ETag Last-Modified Content-Language X-Request-Id X-Frame-Options
	X-Content-Type-Options Referrer-Policy Strict-Transport-Security Content-Security-Policy Permissions-Policy
	Access-Control-Allow-Origin Access-Control-Allow-Credentials Cross-Origin-Opener-Policy X-RateLimit-Limit
	X-RateLimit-Remaining x-trace-id Server-Timing Link`)

func manyFields(req *message.Request, resp *message.Response) {
	for _, name := range twentyNames {
		resp.Header.Set(name, "max-age=31536000")
	}
	hello(req, resp)
}

var similarNames = func() (names []string) {
	for i := range 20 {
		names = append(names, fmt.Sprint("X-Field-", 10+i))
	}
	return names
}()

func similarFields(req *message.Request, resp *message.Response) {
	for _, name := range similarNames {
		resp.Header.Set(name, "max-age=31536000")
	}
	hello(req, resp)
}

// serverFields sets what a server would write itself, as a proxy does.
func serverFields(req *message.Request, resp *message.Response) {
	hello(req, resp)
	resp.Header.Set("Server", "upstream")
	resp.Header.Set("Date", "Sun, 06 Nov 1994 08:49:37 GMT")
	resp.Header.Set("Cache-Control", "private, max-age=0")
	resp.Header.SetContentLength(len(resp.Body()))
}

func setCookies(req *message.Request, resp *message.Response) {
	hello(req, resp)
	for _, name := range [...]string{"session", "theme"} {
		cookie := message.AcquireCookie()
		cookie.SetKey(name)
		cookie.SetValue("5f2b8c1e9a7d4036b1c8e4f7a2d90b63")
		cookie.SetPath("/")
		cookie.SetMaxAge(3600)
		cookie.SetHTTPOnly(true)
		resp.Header.SetCookie(cookie)
		message.ReleaseCookie(cookie)
	}
}

func iterate(req *message.Request, resp *message.Response) {
	for name := range req.Header.All() {
		resp.AppendBody(name)
	}
}

// exchange returns all that a server does with the messages for one request, but for
// reading its body.
func exchange(head string, handle handler) func() {
	var (
		machine http1.Machine
		req     message.Request
		resp    message.Response
		out     []byte
	)
	in := fmt.Appendf(make([]byte, 0, 16<<10), "%s\r\n", head)
	framing := fields.Framing{Date: []byte("Sun, 06 Nov 1994 08:49:37 GMT")}
	return func() {
		if event, _, err := machine.Next(in); event != http1.GotHead {
			panic(err)
		}
		machine.EndEmptyMessage()
		msgops.LoadRequestHead(&req, &machine.Head, false)
		if machine.Head.HidesDotSegment() {
			panic("the target is refused")
		}
		handle(&req, &resp)
		head, body := msgops.PlainResponse(&req, &resp)
		framing.Length = int64(len(body))
		out = http1.AppendResponseHead(out[:0], head, &framing)
		msgops.ResetPair(&req, &resp)
	}
}

func TestNoShapeAllocates(t *testing.T) {
	if race.Enabled || poison.Enabled {
		t.Skip("pools drop items under the race detector and in the check mode")
	}
	for _, shape := range shapes {
		run := exchange(shape.head, shape.handle)
		run()
		if n := testing.AllocsPerRun(50, run); n != 0 {
			t.Errorf("%s: %v allocations", shape.name, n)
		}
	}
}

func BenchmarkExchange(b *testing.B) {
	for _, shape := range shapes {
		b.Run(shape.name, func(b *testing.B) {
			run := exchange(shape.head, shape.handle)
			b.ReportAllocs()
			for b.Loop() {
				run()
			}
		})
	}
}
