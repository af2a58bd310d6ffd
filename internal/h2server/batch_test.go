package h2server_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"runtime"
	"strconv"
	"testing"
	"testing/iotest"

	"golang.org/x/net/http2"

	"github.com/tinehttp/tine"
	st "github.com/tinehttp/tine/internal/servertest"
)

// record returns what write has the client send, in place of sending it.
func record(c *st.H2Client, write func()) []byte {
	var wire bytes.Buffer
	direct := c.Framer
	c.Framer = http2.NewFramer(&wire, nil)
	write()
	c.Framer = direct
	return wire.Bytes()
}

func browserRequest(path string) []string {
	return st.H2Request("GET", path,
		"user-agent", "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/140.0.0.0 Safari/537.36",
		"accept", "text/html,application/xhtml+xml,application/xml;q=0.9,image/avif,image/webp,*/*;q=0.8",
		"accept-language", "en-GB,en;q=0.9", "cookie", "theme=dark", "cookie", "session=5f2b8c1e9a7d4036")
}

func TestBatchOfBrowserRequestsAllocatesNothing(t *testing.T) {
	st.PrepareToCountAllocations(t)
	const size, warmUps, runs, last = 20, 30, 50, "the last body"
	var id [8]byte
	c := st.ServeHTTP2(t, st.Loop, &tine.Server{Handler: func(ctx *tine.RequestCtx) {
		ctx.Response.Header.SetBytesV("Request-Id", strconv.AppendUint(id[:0], ctx.ConnRequestNum(), 10))
		ctx.Write(ctx.Request.Header.Cookie("session"))
		if ctx.ConnRequestNum()%size == 0 {
			ctx.WriteString(last)
		}
	}}).DialHTTP2()
	c.Check(c.WriteWindowUpdate(0, 1<<20))
	batches := make([][]byte, warmUps+1+runs)
	for i := range batches {
		batches[i] = record(c, func() {
			for range size { // each path is Huffman-coded, and enters the table
				c.Open(true, browserRequest(fmt.Sprint("/assets/image-", c.LastID)))
			}
		})
	}
	in := make([]byte, 16<<10)
	roundTrip := func() {
		st.Must(c.Conn.Write(batches[0]))
		batches = batches[1:]
		for n := 0; !bytes.Contains(in[:n], []byte(last)); {
			n += st.Must(c.Conn.Read(in[n:]))
		}
	}
	for range warmUps {
		roundTrip()
	}
	if n := testing.AllocsPerRun(runs, roundTrip); n != 0 {
		t.Errorf("%v allocations for each batch", n)
	}
}

func TestIdleConnectionHoldsLittle(t *testing.T) {
	// The test's end of a connection counts too, and takes about 1 KiB. Any buffer would take 4.
	const count, most = 300, 2<<10 + 2<<10
	s := st.ServeHTTP2(t, st.Loop, &tine.Server{Handler: func(ctx *tine.RequestCtx) { ctx.Write(make([]byte, 20<<10)) }})
	heap, goroutines := st.LiveHeap(), runtime.NumGoroutine()
	for range count {
		c := s.DialHTTP2()
		c.Expect(c.Get("/"), 200, "")
	}
	if each, more := (st.LiveHeap()-heap)/count, runtime.NumGoroutine()-goroutines; each > most || more > count/10 {
		t.Errorf("each holds %d bytes, and all hold %d goroutines", each, more)
	}
}

func TestComputingHandlerHoldsUpNoFrameAndNoResponse(t *testing.T) {
	st.EachDriver(t, func(t *testing.T, d st.Driver) {
		cancelled := make(chan struct{})
		c := st.ServeHTTP2(t, d, &tine.Server{Handler: func(ctx *tine.RequestCtx) {
			st.Echo(ctx)
			if string(ctx.Path()) == "/compute" {
				for context := ctx.Context(); context.Err() == nil; { //nolint:revive // it computes
				}
				close(cancelled)
			}
		}}).DialHTTP2(st.StreamWindow(4))
		var before, computing, after uint32
		st.Must(c.Conn.Write(record(c, func() {
			before = c.Get("/a")
			computing = c.Get("/compute")
			after = c.Get("/needs-more-window")
		})))
		c.Expect(before, 200, "/a")
		c.ReadUntil(func() bool { return c.Stream(after).Body != "" })
		c.Check(c.WriteWindowUpdate(after, 100))
		c.Expect(after, 200, "/needs-more-window")
		c.Check(c.WriteRSTStream(computing, http2.ErrCodeCancel))
		st.Await(t, "the cancellation", cancelled)
	})
}

func TestHeadOfAStreamedBody(t *testing.T) {
	body, bodyWriter := io.Pipe()
	s := st.ServeHTTP2(t, st.Loop, &tine.Server{Handler: func(ctx *tine.RequestCtx) {
		if string(ctx.Path()) == "/late" {
			ctx.SetBodyStream(body, -1)
		} else {
			ctx.SetBodyStream(iotest.ErrReader(errors.New("no source")), -1)
		}
	}})
	c := s.DialHTTP2()
	late := c.Get("/late")
	c.ReadUntil(func() bool { return c.Stream(late).Status != "" }) // it does not wait for the body
	bodyWriter.Close()
	c.Expect(late, 200, "")

	// It is taken back if the body fails at once. A pause of the process can let it leave first.
	st.Eventually(t, "a 500", func() bool { return c.Receive(c.Get("/fails")).Status == "500" })
	st.Eventually(t, "the line in the log", func() bool { return len(s.Log.Lines()) > 0 })
	s.Log.Take()
}
