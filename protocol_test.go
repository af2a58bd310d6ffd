package tine_test

import (
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/tinehttp/tine"
)

const chunked = "Transfer-Encoding: chunked"

func routes(ctx *tine.RequestCtx) {
	arg := func(name string) string { return string(ctx.QueryArgs().Peek(name)) }
	switch string(ctx.Path()) {
	case "/status":
		ctx.SetStatusCode(must(strconv.Atoi(arg("code"))))
		ctx.SetBodyString("body")
	case "/stream":
		ctx.SetBodyStream(strings.NewReader("streamed"), must(strconv.Atoi(arg("size"))))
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
		echo(ctx)
	}
}

var dateAndType = regexp.MustCompile("(Date|Content-Type): [^\r]*\r\n")

// Each case ends with a request for /end, so that it shows whether the
// connection stayed open and in step.
func TestWire(t *testing.T) {
	const ok, end = "HTTP/1.1 200 OK\r\n", "HTTP/1.1 200 OK\r\nContent-Length: 4\r\nConnection: close\r\n\r\n/end"
	body := func(text string) string { return fmt.Sprintf("%sContent-Length: %d\r\n\r\n%s", ok, len(text), text) }
	cases := []struct{ name, send, want string }{
		{"keep-alive", get("/a") + get("/b"), body("/a") + body("/b") + end},
		{"body", post("/", "abc") + "\r\n", body("/abc") + end},
		{"body shaped like a request", post("/", get("/x")), body("/"+get("/x")) + end},
		{"chunks", head("POST", "/", chunked) + "1;x\r\na\r\n2\r\nbc\r\n0\r\n\r\n", body("/abc") + end},
		{"no chunks", head("POST", "/", chunked) + "0\r\n\r\n", body("/") + end},
		{"trailers", head("POST", "/trailer", chunked) + "0\r\nSum: 7\r\n\r\n",
			ok + chunked + "\r\nTrailer: Sum\r\n\r\n4\r\nbody\r\n0\r\nSum: 7\r\n\r\n" + end},
		{"LF alone", "GET /a HTTP/1.1\nHost: test\n\n", body("/a") + end},
		{"absolute target", get("http://other.test/host"), body("other.test") + end},
		{"path that looks like a host", get("//other.test/../host"), body("test") + end},
		{"close", get("/a", "Connection: TE, Close"), ok + "Content-Length: 2\r\nConnection: close\r\n\r\n/a"},
		{"handler closes", get("/set?name=connection&value=Close"), ok + "Content-Length: 4\r\nConnection: close\r\n\r\nbody"},
		{"handler's length is wrong", get("/set?name=Content-Length&value=99"), body("body") + end},
		{"handler's coding is wrong", get("/set?name=Transfer-Encoding&value=chunked"), body("body") + end},
		{"HTTP/1.0", "GET /a HTTP/1.0\r\n\r\n", ok + "Content-Length: 2\r\nConnection: close\r\n\r\n/a"},
		{"HTTP/1.0 keep-alive", "GET /a HTTP/1.0\r\nConnection: keep-alive\r\n\r\n", ok + "Content-Length: 2\r\nConnection: keep-alive\r\n\r\n/a" + end},
		{"HTTP/1.0 stream", "GET /stream?size=-1 HTTP/1.0\r\nConnection: keep-alive\r\n\r\n", ok + "Connection: close\r\n\r\nstreamed"},
		{"HEAD", head("HEAD", "/abc"), ok + "Content-Length: 4\r\n\r\n" + end},
		{"HEAD with a length alone", head("HEAD", "/empty?size=9"), ok + "Content-Length: 9\r\n\r\n" + end},
		{"malformed HEAD", "HEAD / HTTP/1.1\r\n\r\n", "HTTP/1.1 400 Bad Request\r\nContent-Length: 20\r\nConnection: close\r\n\r\n"},
		{"HEAD with no length", head("HEAD", "/empty"), ok + "\r\n" + end},
		{"HEAD with a length of zero", head("HEAD", "/empty?size=0"), body("") + end},
		{"HEAD of a stream", head("HEAD", "/stream?size=-1"), ok + chunked + "\r\n\r\n" + end},
		{"GET with a length alone", get("/empty?size=9"), body("") + end},
		{"SkipBody", get("/skip"), body("") + end},
		{"204", get("/status?code=204"), "HTTP/1.1 204 No Content\r\n\r\n" + end},
		{"205", get("/status?code=205"), "HTTP/1.1 205 Reset Content\r\nContent-Length: 0\r\n\r\n" + end},
		{"304", get("/status?code=304"), "HTTP/1.1 304 Not Modified\r\n\r\n" + end},
		{"NotModified", get("/unchanged"), "HTTP/1.1 304 Not Modified\r\nEtag: x\r\nVary: x\r\nOther: x\r\nVary: x\r\nCache-Control: x\r\n\r\n" + end},
		{"handler's options survive a close", get("/set?name=Connection&value=keep-alive,Upgrade", "Connection: close"),
			ok + "Content-Length: 4\r\nConnection: Upgrade, close\r\n\r\nbody"},
		{"unknown status", get("/status?code=599"), "HTTP/1.1 599 \r\nContent-Length: 4\r\n\r\nbody" + end},
		{"CONNECT without Hijack", head("CONNECT", "other.test:1"), ok + "\r\n"},
		{"stream", get("/stream?size=-1"), ok + chunked + "\r\n\r\n8\r\nstreamed\r\n0\r\n\r\n" + end},
		{"stream longer than its size", get("/stream?size=6"), body("stream") + end},
		{"stream of size 0", get("/stream?size=0"), body("") + end},
		{"early hints", get("/hints"), "HTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\n" + ok + "Link: </a>\r\nContent-Length: 0\r\n\r\n" + end},
		{"line breaks in a header", get("/set?name=A%0D%0AB&value=c%0D%0AD:%00e"), ok + "A__b: c  D: e\r\nContent-Length: 4\r\n\r\nbody" + end},
	}
	onEachDriver(t, func(t *testing.T, d driver) {
		s := serveFunc(t, d, routes)
		for _, c := range cases {
			conn := s.dial().send(c.send + get("/end", "Connection: close"))
			got := dateAndType.ReplaceAllString(string(must(io.ReadAll(conn))), "")
			if conn.Close(); got != c.want {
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
		{get("/", secret+" : x"), 400, "header line"},
		{get("/", "Expect: "+secret), 417, "expectation"},
		{"GET / HTTP/1.1\r\nHost: tes/\r\n\r\n", 400, "Host"}, // as long as the good one before it
		{post("/", "0\r\n\r\n", chunked), 400, "Content-Length"},
		{head("POST", "/", "Transfer-Encoding: "+secret+", chunked"), 501, "coding"},
		{head("POST", "/", chunked) + secret + "\r\n", 400, "chunk size"},
	}
	onEachDriver(t, func(t *testing.T, d driver) {
		s := serveFunc(t, d, echo)
		for _, c := range cases {
			conn := s.dial().send(get("/before") + c.send + get("/after"))
			conn.expect(200, "/before")
			if resp := conn.receive(); resp.StatusCode != c.status || !strings.Contains(resp.body, c.cause) || strings.Contains(resp.body, secret) {
				t.Errorf("%q: got %d %q", c.send, resp.StatusCode, resp.body)
			}
			conn.expectClosed()
		}
	})
}

func TestWhatFollowsARefusedConnectIsNoRequest(t *testing.T) {
	onEachDriver(t, func(t *testing.T, d driver) {
		s := serveFunc(t, d, func(ctx *tine.RequestCtx) { ctx.Error("no", tine.StatusForbidden) })
		s.dial().send(head("CONNECT", "other.test:1")+get("/meant-for-the-tunnel")).expectRefusal(403, "no")
	})
}

func TestRulesOfSwitchingProtocols(t *testing.T) {
	upgrade := func(ctx *tine.RequestCtx) {
		ctx.SetStatusCode(tine.StatusSwitchingProtocols)
		ctx.Hijack(func(conn net.Conn) { fmt.Fprint(conn, "switched") })
	}
	const old = "GET / HTTP/1.0\r\nUpgrade: x\r\n\r\n"
	onEachDriver(t, func(t *testing.T, d driver) {
		s := serve(t, d, &tine.Server{Handler: upgrade, StreamRequestBody: true})
		s.dial().send(old).expectRefusal(400, "a request has to be HTTP/1.1 to switch protocols\n")

		waiting := s.dial().send(head("POST", "/", "Expect: 100-continue", "Content-Length: 1"))
		lenient := serve(t, d, &tine.Server{Handler: upgrade, Dialect: &tine.Dialect{Lenient: true}}).dial().send(old)
		got := []int{waiting.receiveHead("POST").StatusCode, waiting.receiveHead("POST").StatusCode, lenient.receiveHead("GET").StatusCode}
		if want := []int{100, 101, 101}; !slices.Equal(got, want) {
			t.Errorf("got %v, want %v", got, want)
		}
	})
}

func TestUsersTextStaysText(t *testing.T) {
	onEachDriver(t, func(t *testing.T, d driver) {
		s := serve(t, d, &tine.Server{Name: "a\r\nInjected: 1", Handler: func(ctx *tine.RequestCtx) {
			text := string(ctx.QueryArgs().Peek("q"))
			var cookie tine.Cookie
			cookie.SetKey(text)
			cookie.SetValue(text)
			cookie.SetPath(text)
			ctx.Response.Header.SetCookie(&cookie)
			ctx.Response.Header.SetStatusMessage([]byte(text))
			ctx.SetContentType(text)
			ctx.Redirect(text, tine.StatusFound)
			ctx.Logger().Printf("saw %s\n", text)
		}})
		raw := string(must(io.ReadAll(s.dial().send(get("/?q=/a%0D%0AInjected:%201%0Ab%00", "Connection: close")))))
		if lines := strings.ReplaceAll(raw, "\r\n", "|"); strings.ContainsAny(lines, "\r\n\x00") || strings.Contains(lines, "|Injected") {
			t.Errorf("sent %q", raw)
		}
		if logged := s.log.take(); len(logged) != 1 || strings.ContainsAny(logged[0], "\r\n\x00") || !strings.Contains(logged[0], "saw /a") {
			t.Errorf("logged %q", logged)
		}
	})
}

func TestExpectContinue(t *testing.T) {
	onEachDriver(t, func(t *testing.T, d driver) {
		for _, streamed := range []bool{false, true} {
			c := serve(t, d, &tine.Server{Handler: echo, StreamRequestBody: streamed}).dial()
			c.send(head("POST", "/", "Expect: 100-continue", "Content-Length: 2")).expect(100, "")
			c.send("ab").expect(200, "/ab")
			c.send(head("POST", "/", "Expect: 100-continue", chunked)).expect(100, "")
			c.send("1\r\na\r\n0\r\n\r\n").expect(200, "/a")
			c.send(post("/", "sent anyway", "Expect: 100-continue")).expect(200, "/sent anyway")
			c.send(head("POST", "/", "Expect: 100-continue", "Content-Length: 99999999999")).expectRefusal(413, "too large")
		}
	})
}

func TestHalfClose(t *testing.T) {
	onEachDriver(t, func(t *testing.T, d driver) {
		s := serveFunc(t, d, func(ctx *tine.RequestCtx) {
			<-ctx.Context().Done()
			echo(ctx)
		})
		c := s.dial().send(post("/", "a") + get("/b")).closeWrite()
		c.expect(200, "/a")
		c.expect(200, "/b")
		c.expectClosed()
		for _, cut := range []string{"GET / HT", head("POST", "/", "Content-Length: 2") + "a", head("POST", "/", chunked) + "1\r\na\r\n"} {
			s.dial().send(cut).closeWrite().expectRefusal(400, "middle of a message")
		}
	})
}

func TestFinishedAnswerIsNotHeld(t *testing.T) {
	onEachDriver(t, func(t *testing.T, d driver) {
		g := newGate()
		c := serveFunc(t, d, g.handler).dial()
		c.send(get("/a")+"GET /b").expect(200, "/a")
		c.send(afterTarget+"\r\n"+head("POST", "/c", "Content-Length: 1")).expect(200, "/b")
		c.send("d"+get("/wait")).expect(200, "/cd")
		g.open()
		c.expect(200, "/wait")
	})
}

func TestDateIsThatOfTheResponse(t *testing.T) {
	t.Parallel()
	var returned time.Time
	c := serveFunc(t, onLoop, func(*tine.RequestCtx) {
		time.Sleep(time.Until(time.Now().Truncate(time.Second).Add(1100 * time.Millisecond)))
		returned = time.Now()
	}).dial()
	date := must(http.ParseTime(c.send(get("/")).receive().Header.Get("Date")))
	if date.Before(returned.Truncate(time.Second)) || date.After(time.Now()) {
		t.Errorf("Date is %v for a handler that returned at %v", date, returned)
	}
}

// However the network cuts a pipeline, each answer is whole and in order.
func TestCuttingTheInputChangesNothing(t *testing.T) {
	onEachDriver(t, func(t *testing.T, d driver) {
		random := rand.New(rand.NewPCG(7, 7))
		size := func() int { return random.IntN(1 << random.IntN(17)) }
		for _, streamed := range []bool{false, true} {
			var wire strings.Builder
			var bodies []string
			for i := range 150 {
				path, body := fmt.Sprint("/", i), strings.Repeat(fmt.Sprint(i, ","), size()/3)
				padding := "Padding: " + strings.Repeat("p", size()/2)
				if bodies = append(bodies, path+body); i%2 == 0 {
					wire.WriteString(post(path, body, padding))
					continue
				}
				wire.WriteString(head("POST", path, padding, chunked))
				for body != "" {
					n := min(len(body), 1+size())
					fmt.Fprintf(&wire, "%x\r\n%s\r\n", n, body[:n])
					body = body[n:]
				}
				wire.WriteString("0\r\nA: b\r\n\r\n")
			}
			var pieces []string
			for rest := wire.String(); rest != ""; {
				n := min(len(rest), 1+size()/4)
				pieces, rest = append(pieces, rest[:n]), rest[n:]
			}

			c := serve(t, d, &tine.Server{Handler: echo, StreamRequestBody: streamed}).dial()
			go func() {
				for _, piece := range pieces {
					if _, err := io.WriteString(c, piece); err != nil {
						return // the reader reports it
					}
				}
			}()
			for _, body := range bodies {
				c.expect(200, body)
			}
		}
	})
}
