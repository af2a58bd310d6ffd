package tine_test

import (
	"bytes"
	"io"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/net/http2"

	"github.com/tinehttp/tine"
	st "github.com/tinehttp/tine/internal/servertest"
)

func TestUserValuesCostOneAllocation(t *testing.T) {
	st.PrepareToCountAllocations(t)
	s := st.ServeFunc(t, st.Loop, func(ctx *tine.RequestCtx) {
		ctx.SetUserValue("user", ctx)
		ctx.SetUserValue(userKey{}, ctx)
		ctx.Response.Header.SetBytesV("Session", ctx.Request.Header.Cookie("sid"))
		ctx.Write(ctx.FormValue("q"))
	})
	request := st.Post("/?r=1", "q=1", "Cookie: sid=2", "Content-Type: application/x-www-form-urlencoded")
	if n := allocationsFor(s, request); n != 1 {
		t.Errorf("%v allocations", n)
	}
}

// tlsAllocations is what crypto/tls itself takes for a round trip on d: one for the read at each end.
func tlsAllocations(d st.Driver) float64 {
	if d.IsTLS() {
		return 2
	}
	return 0
}

func TestRequestsAllocateNothing(t *testing.T) {
	st.PrepareToCountAllocations(t)
	requests := map[string]string{
		"get":             st.Get("/?q=a%20b", "Cookie: a=1; sid=2", "Accept: */*"),
		"lower case":      "GET / HTTP/1.1\r\nhost: test\r\ncookie: sid=2\r\nx-request-id: 1\r\n\r\n",
		"many fields":     "GET /" + st.AfterTarget + st.Numbered(60, "Field-%d: value\r\n") + "\r\n",
		"HEAD":            st.Head("HEAD", "/"),
		"pipelined":       strings.Repeat(st.Get("/"), 16),
		"pipelined posts": strings.Repeat(st.Post("/", "body"), 8),
		"form":            st.Post("/", "q=1&r=2", "Content-Type: application/x-www-form-urlencoded"),
		"chunks":          st.Head("POST", "/", st.Chunked) + "1\r\na\r\n0\r\n\r\n",
		"large":           st.Post("/", strings.Repeat("b", 200<<10)),
		"blocking":        st.Get("/sleep"),
	}
	st.EachDriver(t, func(t *testing.T, d st.Driver) {
		s := st.ServeFunc(t, d, func(ctx *tine.RequestCtx) {
			if string(ctx.Path()) == "/sleep" {
				time.Sleep(time.Microsecond)
			}
			ctx.Response.Header.SetBytesV("Session", ctx.Request.Header.Cookie("sid"))
			ctx.Write(ctx.RemoteIP()[:1])
			ctx.Write(ctx.FormValue("q"))
			ctx.Write(ctx.PostBody())
		})
		for name, request := range requests {
			if name == "large" && d.IsTLS() {
				continue // the number of reads varies
			}
			if n := allocationsFor(s, request); n > tlsAllocations(d) {
				t.Errorf("%s: %v allocations", name, n)
			}
		}
	})
}

// allocationsFor returns what the whole process allocates for each round trip of request.
func allocationsFor(s *st.Server, request string) float64 {
	answer := st.Must(io.ReadAll(s.Dial().Send(request).HalfClose()))
	c := s.Dial()
	wire := []byte(request)
	return testing.AllocsPerRun(100, func() {
		st.Must(c.Write(wire))
		st.Must(io.ReadFull(c.Conn, answer))
	})
}

func TestHTTP2RequestsAllocateNothing(t *testing.T) {
	st.PrepareToCountAllocations(t)
	const answer = "the answer"
	st.EachDriver(t, func(t *testing.T, d st.Driver) {
		s := st.ServeHTTP2(t, d, &tine.Server{Handler: func(ctx *tine.RequestCtx) {
			if string(ctx.Path()) == "/sleep" {
				time.Sleep(time.Microsecond)
			}
			var id [20]byte
			ctx.Response.Header.SetBytesV("Request-Id", strconv.AppendUint(id[:0], ctx.ConnRequestNum(), 10))
			ctx.Write(ctx.RemoteIP()[:1])
			ctx.Write(ctx.PostBody())
			ctx.WriteString(answer)
		}})
		for name, test := range map[string]struct {
			method, path string
			body         []byte
			streams      int // in one write
		}{
			"get":      {"GET", "/path", nil, 1},
			"post":     {"POST", "/path", []byte("body"), 1},
			"at once":  {"GET", "/path", nil, 10},
			"blocking": {"GET", "/sleep", nil, 1},
		} {
			p := s.DialHTTP2()
			p.Check(p.WriteWindowUpdate(0, st.MiB))
			fields := st.H2Request(test.method, test.path, "accept", "*/*", "cookie", "a=1")
			p.Expect(p.Open(true, fields), 200, answer)
			block := p.Encode(fields)
			var out bytes.Buffer
			frames := http2.NewFramer(&out, nil)
			in := make([]byte, 4<<10)
			n := testing.AllocsPerRun(200, func() {
				for range test.streams {
					p.Check(frames.WriteHeaders(http2.HeadersFrameParam{StreamID: p.NextID(), BlockFragment: block, EndHeaders: true, EndStream: test.body == nil}))
					if test.body != nil {
						p.Check(frames.WriteData(p.LastID, true, test.body))
					}
				}
				st.Must(out.WriteTo(p.Conn))
				for read := 0; bytes.Count(in[:read], []byte(answer)) < test.streams; {
					read += st.Must(p.Conn.Read(in[read:]))
				}
			})
			most := tlsAllocations(d)
			if name == "blocking" && d == st.LoopTLS {
				most++ // the loop reads from TLS once more, and finds nothing
			}
			if n > most {
				t.Errorf("%s: %v allocations", name, n)
			}
		}
	})
}
