package h1server_test

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/tinehttp/tine"
	st "github.com/tinehttp/tine/internal/servertest"
)

func routes(ctx *tine.RequestCtx) {
	arg := func(name string) string { return string(ctx.QueryArgs().Peek(name)) }
	switch string(ctx.Path()) {
	case "/status":
		ctx.SetStatusCode(st.Must(strconv.Atoi(arg("code"))))
		ctx.SetBodyString("body")
	case "/stream":
		ctx.SetBodyStream(strings.NewReader("streamed"), st.Must(strconv.Atoi(arg("size"))))
	case "/trailer":
		_ = ctx.Response.Header.SetTrailer("Sum")
		ctx.Response.Header.Set("Sum", string(ctx.Request.Header.PeekTrailer("Sum"))+string(ctx.Request.Header.Peek("Sum")))
		ctx.SetBodyString("body")
	case "/set":
		ctx.Response.Header.Set(arg("name"), arg("value"))
		ctx.SetBodyString("body")
	case "/empty":
		if size, err := strconv.Atoi(arg("size")); err == nil {
			ctx.Response.Header.SetContentLength(size)
		}
	case "/skip":
		ctx.SetBodyString("body")
		ctx.Response.SkipBody = true
	case "/hints":
		ctx.Response.Header.Add("Link", "</a>")
		_ = ctx.EarlyHints()
	case "/unchanged":
		for _, name := range []string{"Etag", "Vary", "Other", "vary", "Cache-Control"} {
			ctx.Response.Header.Add(name, "x")
		}
		ctx.SetBodyString("body")
		ctx.NotModified()
	case "/host":
		ctx.SetBody(ctx.Host())
	default:
		st.Echo(ctx)
	}
}

var dateAndType = regexp.MustCompile("(Date|Content-Type): [^\r]*\r\n")

// Each case ends with a request for /end, so that it shows whether the
// connection stayed open and in step.
func TestWire(t *testing.T) {
	const ok, end = "HTTP/1.1 200 OK\r\n", "HTTP/1.1 200 OK\r\nContent-Length: 4\r\nConnection: close\r\n\r\n/end"
	body := func(text string) string { return fmt.Sprintf("%sContent-Length: %d\r\n\r\n%s", ok, len(text), text) }
	cases := []struct{ name, send, want string }{
		{"keep-alive", st.Get("/a") + st.Get("/b"), body("/a") + body("/b") + end},
		{"body", st.Post("/", "abc") + "\r\n", body("/abc") + end},
		{"body shaped like a request", st.Post("/", st.Get("/x")), body("/"+st.Get("/x")) + end},
		{"chunks", st.Head("POST", "/", st.Chunked) + "1;x\r\na\r\n2\r\nbc\r\n0\r\n\r\n", body("/abc") + end},
		{"no chunks", st.Head("POST", "/", st.Chunked) + "0\r\n\r\n", body("/") + end},
		{"trailers", st.Head("POST", "/trailer", st.Chunked) + "0\r\nSum: 7\r\n\r\n",
			ok + st.Chunked + "\r\nTrailer: Sum\r\n\r\n4\r\nbody\r\n0\r\nSum: 7\r\n\r\n" + end},
		{"LF alone", "GET /a HTTP/1.1\nHost: test\n\n", body("/a") + end},
		{"absolute target", st.Get("http://other.test/host"), body("other.test") + end},
		{"path that looks like a host", st.Get("//other.test/../host"), body("test") + end},
		{"close", st.Get("/a", "Connection: TE, Close"), ok + "Content-Length: 2\r\nConnection: close\r\n\r\n/a"},
		{"handler closes", st.Get("/set?name=connection&value=Close"), ok + "Content-Length: 4\r\nConnection: close\r\n\r\nbody"},
		{"handler's length is wrong", st.Get("/set?name=Content-Length&value=99"), body("body") + end},
		{"handler's coding is wrong", st.Get("/set?name=Transfer-Encoding&value=chunked"), body("body") + end},
		{"HTTP/1.0", "GET /a HTTP/1.0\r\n\r\n", ok + "Content-Length: 2\r\nConnection: close\r\n\r\n/a"},
		{"HTTP/1.0 keep-alive", "GET /a HTTP/1.0\r\nConnection: keep-alive\r\n\r\n", ok + "Content-Length: 2\r\nConnection: keep-alive\r\n\r\n/a" + end},
		{"HTTP/1.0 stream", "GET /stream?size=-1 HTTP/1.0\r\nConnection: keep-alive\r\n\r\n", ok + "Connection: close\r\n\r\nstreamed"},
		{"HEAD", st.Head("HEAD", "/abc"), ok + "Content-Length: 4\r\n\r\n" + end},
		{"HEAD with a length alone", st.Head("HEAD", "/empty?size=9"), ok + "Content-Length: 9\r\n\r\n" + end},
		{"malformed HEAD", "HEAD / HTTP/1.1\r\n\r\n", "HTTP/1.1 400 Bad Request\r\nContent-Length: 20\r\nConnection: close\r\n\r\n"},
		{"HEAD with no length", st.Head("HEAD", "/empty"), ok + "\r\n" + end},
		{"HEAD with a length of zero", st.Head("HEAD", "/empty?size=0"), body("") + end},
		{"HEAD of a stream", st.Head("HEAD", "/stream?size=-1"), ok + st.Chunked + "\r\n\r\n" + end},
		{"GET with a length alone", st.Get("/empty?size=9"), body("") + end},
		{"SkipBody", st.Get("/skip"), body("") + end},
		{"204", st.Get("/status?code=204"), "HTTP/1.1 204 No Content\r\n\r\n" + end},
		{"205", st.Get("/status?code=205"), "HTTP/1.1 205 Reset Content\r\nContent-Length: 0\r\n\r\n" + end},
		{"304", st.Get("/status?code=304"), "HTTP/1.1 304 Not Modified\r\n\r\n" + end},
		{"NotModified", st.Get("/unchanged"), "HTTP/1.1 304 Not Modified\r\nEtag: x\r\nVary: x\r\nOther: x\r\nVary: x\r\nCache-Control: x\r\n\r\n" + end},
		{"handler's options survive a close", st.Get("/set?name=Connection&value=keep-alive,Upgrade", "Connection: close"),
			ok + "Content-Length: 4\r\nConnection: Upgrade, close\r\n\r\nbody"},
		{"unknown status", st.Get("/status?code=599"), "HTTP/1.1 599 \r\nContent-Length: 4\r\n\r\nbody" + end},
		{"CONNECT without Hijack", st.Head("CONNECT", "other.test:1"), ok + "\r\n"},
		{"stream", st.Get("/stream?size=-1"), ok + st.Chunked + "\r\n\r\n8\r\nstreamed\r\n0\r\n\r\n" + end},
		{"stream longer than its size", st.Get("/stream?size=6"), body("stream") + end},
		{"stream of size 0", st.Get("/stream?size=0"), body("") + end},
		{"early hints", st.Get("/hints"), "HTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\n" + ok + "Link: </a>\r\nContent-Length: 0\r\n\r\n" + end},
		{"no early hints for HTTP/1.0", "GET /hints HTTP/1.0\r\n\r\n", ok + "Link: </a>\r\nContent-Length: 0\r\nConnection: close\r\n\r\n"},
		{"line breaks in a header", st.Get("/set?name=A%0D%0AB&value=c%0D%0AD:%00e"), ok + "A__b: c  D: e\r\nContent-Length: 4\r\n\r\nbody" + end},
	}
	st.EachDriver(t, func(t *testing.T, d st.Driver) {
		s := st.ServeFunc(t, d, routes)
		for _, c := range cases {
			conn := s.Dial().Send(c.send + st.Get("/end", "Connection: close"))
			got := dateAndType.ReplaceAllString(string(st.Must(io.ReadAll(conn))), "")
			conn.Close()
			if got != c.want {
				t.Errorf("%s:\n got %q\nwant %q", c.name, got, c.want)
			}
		}
	})
}

func TestMalformedRequestIsRefusedWithItsCause(t *testing.T) {
	const secret = "s3cret"
	cases := []struct {
		send   string
		status int
		cause  string
	}{
		{"GET /" + secret + " x HTTP/1.1\r\n\r\n", 400, "request line"},
		{"GET /" + secret + " HTTP/1.1\r\n\r\n", 400, "Host"},
		{st.Get("/", secret+" : x"), 400, "header line"},
		{st.Get("/", "Expect: "+secret), 417, "expectation"},
		{"GET / HTTP/1.1\r\nHost: tes/\r\n\r\n", 400, "Host"}, // as long as the good one before it
		{st.Post("/", "0\r\n\r\n", st.Chunked), 400, "Content-Length"},
		{st.Head("POST", "/", "Transfer-Encoding: "+secret+", chunked"), 501, "coding"},
		{st.Head("POST", "/", st.Chunked) + secret + "\r\n", 400, "chunk size"},
	}
	st.EachDriver(t, func(t *testing.T, d st.Driver) {
		s := st.ServeFunc(t, d, st.Echo)
		for _, c := range cases {
			conn := s.Dial().Send(st.Get("/before") + c.send + st.Get("/after"))
			conn.Expect(200, "/before")
			if resp := conn.Receive(); resp.StatusCode != c.status || !strings.Contains(resp.Text, c.cause) || strings.Contains(resp.Text, secret) {
				t.Errorf("%q: got %d %q", c.send, resp.StatusCode, resp.Text)
			}
			conn.ExpectClosed()
		}
	})
}

func TestWhatFollowsARefusedConnectIsNoRequest(t *testing.T) {
	st.EachDriver(t, func(t *testing.T, d st.Driver) {
		s := st.ServeFunc(t, d, func(ctx *tine.RequestCtx) { ctx.Error("no", tine.StatusForbidden) })
		s.Dial().Send(st.Head("CONNECT", "other.test:1")+st.Get("/meant-for-the-tunnel")).ExpectLast(403, "no")
	})
}

func TestRulesOfSwitchingProtocols(t *testing.T) {
	upgrade := func(ctx *tine.RequestCtx) {
		ctx.SetStatusCode(tine.StatusSwitchingProtocols)
		ctx.Hijack(func(conn net.Conn) { fmt.Fprint(conn, "switched") })
	}
	const old = "GET / HTTP/1.0\r\nUpgrade: x\r\n\r\n"
	st.EachDriver(t, func(t *testing.T, d st.Driver) {
		s := st.Serve(t, d, &tine.Server{Handler: upgrade, StreamRequestBody: true})
		s.Dial().Send(old).ExpectLast(400, "a request has to be HTTP/1.1 to switch protocols\n")

		waiting := s.Dial().Send(st.Head("POST", "/", "Expect: 100-continue", "Content-Length: 1"))
		lenient := st.Serve(t, d, &tine.Server{Handler: upgrade, Dialect: &tine.Dialect{Lenient: true}}).Dial().Send(old)
		got := []int{waiting.ReceiveHead("POST").StatusCode, waiting.ReceiveHead("POST").StatusCode, lenient.ReceiveHead("GET").StatusCode}
		if want := []int{100, 101, 101}; !slices.Equal(got, want) {
			t.Errorf("got %v, want %v", got, want)
		}
	})
}

func TestExpectContinue(t *testing.T) {
	st.EachDriver(t, func(t *testing.T, d st.Driver) {
		for _, streamed := range []bool{false, true} {
			c := st.Serve(t, d, &tine.Server{Handler: st.Echo, StreamRequestBody: streamed}).Dial()
			c.Send(st.Head("POST", "/", "Expect: 100-continue", "Content-Length: 2")).Expect(100, "")
			c.Send("ab").Expect(200, "/ab")
			c.Send(st.Head("POST", "/", "Expect: 100-continue", st.Chunked)).Expect(100, "")
			c.Send("1\r\na\r\n0\r\n\r\n").Expect(200, "/a")
			c.Send(st.Post("/", "sent anyway", "Expect: 100-continue")).Expect(200, "/sent anyway")
			c.Send(st.Head("POST", "/", "Expect: 100-continue", "Content-Length: 99999999999")).ExpectLast(413, "too large")
		}
	})
}

func TestDateIsThatOfTheResponse(t *testing.T) {
	t.Parallel()
	var returned time.Time
	c := st.ServeFunc(t, st.Loop, func(*tine.RequestCtx) {
		time.Sleep(time.Until(time.Now().Truncate(time.Second).Add(1100 * time.Millisecond)))
		returned = time.Now()
	}).Dial()
	date := st.Must(http.ParseTime(c.Send(st.Get("/")).Receive().Header.Get("Date")))
	if date.Before(returned.Truncate(time.Second)) || date.After(time.Now()) {
		t.Errorf("Date is %v for a handler that returned at %v", date, returned)
	}
}

func TestDateFollowsTheClockFromRequestToRequest(t *testing.T) {
	st.WithFakeTime(t, func(t *testing.T) {
		c := dialDefault(t, st.Echo)
		for range 10 {
			time.Sleep(370 * time.Millisecond)
			got := c.Send(st.Get("/")).Receive().Header.Get("Date")
			if want := time.Now().UTC().Format(http.TimeFormat); got != want {
				t.Errorf("Date is %s, want %s", got, want)
			}
		}
	})
}
