package tine_test

import (
	"bytes"
	"io"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/tinehttp/tine"
	"github.com/tinehttp/tine/internal/poison"
	"github.com/tinehttp/tine/internal/race"
	"golang.org/x/net/http2"
)

func TestRequestsAllocateNothing(t *testing.T) {
	if race.Enabled || poison.Enabled {
		t.Skip("pools drop items under the race detector and in the check mode")
	}
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1)) // as AllocsPerRun will
	form := "Content-Type: application/x-www-form-urlencoded"
	requests := map[string]string{
		"get":       get("/?q=a%20b", "Cookie: a=1; sid=2", "Accept: */*"),
		"pipelined": strings.Repeat(get("/"), 16),
		"form":      post("/", "q=1&r=2", form),
		"chunks":    head("POST", "/", chunked) + "1\r\na\r\n0\r\n\r\n",
		"large":     post("/", strings.Repeat("b", 200<<10)),
		"blocking":  get("/nap"),
	}
	for _, d := range []driver{onLoop, wrapped} {
		s := serveFunc(t, d, func(ctx *tine.RequestCtx) {
			if string(ctx.Path()) == "/nap" {
				time.Sleep(time.Microsecond)
			}
			ctx.Response.Header.SetBytesV("Session", ctx.Request.Header.Cookie("sid"))
			ctx.Write(ctx.RemoteIP()[:1])
			ctx.Write(ctx.FormValue("q"))
			ctx.Write(ctx.PostBody())
		})
		for name, request := range requests {
			answers := must(io.ReadAll(s.dial().send(request).closeWrite()))
			c, wire := s.dial(), []byte(request)
			if n := testing.AllocsPerRun(200, func() {
				must(c.Write(wire))
				must(io.ReadFull(c.Conn, answers))
			}); n != 0 {
				t.Errorf("%s, %s: %v allocations", d, name, n)
			}
		}
	}
}

func TestWarmStreamAllocatesAtMostTwice(t *testing.T) {
	if race.Enabled || poison.Enabled {
		t.Skip("pools drop items under the race detector and in the check mode")
	}
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1)) // as AllocsPerRun will
	// The framer allocates for HEADERS, and crypto/tls for a read at either end.
	for d, most := range map[driver]float64{onLoop: 1, wrapped: 1, overTLS: 2 + 1} {
		var id [8]byte
		p := serveHTTP2(t, d, &tine.Server{Handler: func(ctx *tine.RequestCtx) {
			ctx.Response.Header.SetBytesV("Request-Id", strconv.AppendUint(id[:0], ctx.ConnRequestNum(), 10))
			ctx.Write(ctx.RemoteIP()[:1])
			ctx.Write(ctx.PostBody())
		}}).dialHTTP2()
		p.check(p.WriteWindowUpdate(0, 1<<20))
		fields := request("POST", "/path", "accept", "*/*", "cookie", "a=1")
		p.expect(p.open(true, fields), 200, "")
		block, body, in := p.encode(fields), []byte("body"), make([]byte, 1<<10)
		if n := testing.AllocsPerRun(200, func() {
			p.check(p.WriteHeaders(http2.HeadersFrameParam{StreamID: p.nextID(), BlockFragment: block, EndHeaders: true}))
			p.check(p.WriteData(p.lastID, true, body))
			for n := 0; !bytes.HasSuffix(in[:n], body); {
				n += must(p.conn.Read(in[n:]))
			}
		}); n > most {
			t.Errorf("%s: %v allocations", d, n)
		}
	}
}
