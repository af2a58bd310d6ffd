package tine_test

import (
	"bytes"
	"io"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/net/http2"

	"github.com/tinehttp/tine"
	"github.com/tinehttp/tine/internal/poison"
	"github.com/tinehttp/tine/internal/race"
	st "github.com/tinehttp/tine/internal/servertest"
)

func TestUserValuesCostOneAllocation(t *testing.T) {
	if race.Enabled || poison.Enabled {
		t.Skip("pools drop items under the race detector and in the check mode")
	}
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1)) // as AllocsPerRun will
	s := st.ServeFunc(t, st.Loop, func(ctx *tine.RequestCtx) {
		ctx.SetUserValue("user", ctx)
		ctx.SetUserValue(userKey{}, ctx)
		ctx.Response.Header.SetBytesV("Session", ctx.Request.Header.Cookie("sid"))
		ctx.Write(ctx.FormValue("q"))
	})
	request := st.Post("/?r=1", "q=1", "Cookie: sid=2", "Content-Type: application/x-www-form-urlencoded")
	answer := st.Must(io.ReadAll(s.Dial().Send(request).HalfClose()))
	c, wire := s.Dial(), []byte(request)
	if n := testing.AllocsPerRun(200, func() {
		st.Must(c.Write(wire))
		st.Must(io.ReadFull(c.Conn, answer))
	}); n != 1 {
		t.Errorf("%v allocations", n)
	}
}

func TestRequestsAllocateNothing(t *testing.T) {
	if race.Enabled || poison.Enabled {
		t.Skip("pools drop items under the race detector and in the check mode")
	}
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1)) // as AllocsPerRun will
	form := "Content-Type: application/x-www-form-urlencoded"
	requests := map[string]string{
		"get":       st.Get("/?q=a%20b", "Cookie: a=1; sid=2", "Accept: */*"),
		"pipelined": strings.Repeat(st.Get("/"), 16),
		"form":      st.Post("/", "q=1&r=2", form),
		"chunks":    st.Head("POST", "/", st.Chunked) + "1\r\na\r\n0\r\n\r\n",
		"large":     st.Post("/", strings.Repeat("b", 200<<10)),
		"blocking":  st.Get("/nap"),
	}
	for _, d := range []st.Driver{st.Loop, st.Goroutine} {
		s := st.ServeFunc(t, d, func(ctx *tine.RequestCtx) {
			if string(ctx.Path()) == "/nap" {
				time.Sleep(time.Microsecond)
			}
			ctx.Response.Header.SetBytesV("Session", ctx.Request.Header.Cookie("sid"))
			ctx.Write(ctx.RemoteIP()[:1])
			ctx.Write(ctx.FormValue("q"))
			ctx.Write(ctx.PostBody())
		})
		for name, request := range requests {
			answers := st.Must(io.ReadAll(s.Dial().Send(request).HalfClose()))
			c, wire := s.Dial(), []byte(request)
			if n := testing.AllocsPerRun(200, func() {
				st.Must(c.Write(wire))
				st.Must(io.ReadFull(c.Conn, answers))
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
	for d, most := range map[st.Driver]float64{st.Loop: 1, st.Goroutine: 1, st.LoopTLS: 2 + 1} {
		var id [8]byte
		p := st.ServeHTTP2(t, d, &tine.Server{Handler: func(ctx *tine.RequestCtx) {
			ctx.Response.Header.SetBytesV("Request-Id", strconv.AppendUint(id[:0], ctx.ConnRequestNum(), 10))
			ctx.Write(ctx.RemoteIP()[:1])
			ctx.Write(ctx.PostBody())
		}}).DialHTTP2()
		p.Check(p.WriteWindowUpdate(0, 1<<20))
		fields := st.H2Request("POST", "/path", "accept", "*/*", "cookie", "a=1")
		p.Expect(p.Open(true, fields), 200, "")
		block, body, in := p.Encode(fields), []byte("body"), make([]byte, 1<<10)
		if n := testing.AllocsPerRun(200, func() {
			p.Check(p.WriteHeaders(http2.HeadersFrameParam{StreamID: p.NextID(), BlockFragment: block, EndHeaders: true}))
			p.Check(p.WriteData(p.LastID, true, body))
			for n := 0; !bytes.HasSuffix(in[:n], body); {
				n += st.Must(p.Conn.Read(in[n:]))
			}
		}); n > most {
			t.Errorf("%s: %v allocations", d, n)
		}
	}
}
