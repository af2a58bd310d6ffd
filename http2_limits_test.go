package tine_test

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/tinehttp/tine"
	"golang.org/x/net/http2"
)

func TestRefusedHEADHasNoBodyOverHTTP2(t *testing.T) {
	p := serveHTTP2(t, onLoop, &tine.Server{Handler: echo}).dialHTTP2()
	if a := p.expect(p.open(true, request("HEAD", "/a b")), 400, ""); a.body != "" {
		t.Errorf("got the body %q", a.body)
	}
}

func TestClientThatLeavesAfterTheFirstEventIsNoFlood(t *testing.T) {
	p := serveHTTP2(t, onLoop, &tine.Server{Handler: func(ctx *tine.RequestCtx) {
		_ = ctx.Flush()
		<-ctx.Context().Done()
	}}).dialHTTP2()
	for range 30 {
		var ids [100]uint32
		for i := range ids {
			ids[i] = p.get("/")
		}
		for _, id := range ids {
			p.until(func() bool { return p.of(id).status != "" })
			p.check(p.WriteRSTStream(id, http2.ErrCodeCancel))
		}
	}
}

// Until it has our SETTINGS, a client knows of no limit on streams (RFC 9113 6.5.2).
func TestProxyThatOpensWithABacklogIsNoFlood(t *testing.T) {
	g := newGate()
	defer g.open()
	p := serveHTTP2(t, onLoop, &tine.Server{Handler: g.handler}).dialHTTP2()
	for range 2000 {
		p.get("/wait")
	}
	p.expectReset(p.lastID, http2.ErrCodeRefusedStream)
	g.open()
	p.expect(1, 200, "/wait")
}

func TestTrailersThatNobodyReadsAreBounded(t *testing.T) {
	g := newGate()
	defer g.open()
	p := serveHTTP2(t, onLoop, &tine.Server{StreamRequestBody: true, Handler: g.handler}).dialHTTP2()
	var trailer []string // 60 KB, which HPACK makes 15 bytes of
	for range 15 {
		trailer = append(trailer, "x", strings.Repeat("a", 4000))
	}
	for range 100 {
		p.check(p.writeFields(p.open(false, request("POST", "/wait")), true, trailer))
	}
	if p.sync(); p.of(p.lastID).reset == nil {
		t.Error("6 MB of trailers are held")
	}
	g.open()
	for id := uint32(1); id <= p.lastID; id += 2 {
		p.outcome(id)
	}
	p.check(p.writeFields(p.open(false, request("POST", "/after")), true, trailer))
	p.expect(p.lastID, 200, "/after")
}

// A link takes a few bytes at a time, with a pause before each.
type link struct {
	io.Reader
	pause time.Duration
}

func (l link) Read(p []byte) (int, error) {
	time.Sleep(l.pause)
	return l.Reader.Read(p[:min(len(p), 8<<10)])
}

func TestStreamBehindASlowLinkHasNotStalled(t *testing.T) {
	t.Parallel()
	const stall, size = 600 * time.Millisecond, 220 << 10
	server := &tine.Server{CleartextHTTP2: true, StallTimeout: stall, Handler: func(ctx *tine.RequestCtx) { ctx.Write(make([]byte, size)) }}
	near, far := net.Pipe() // which, unlike loopback, has no buffer to hide the link's pace
	served := make(chan error)
	go func() { served <- server.ServeConn(far) }()
	defer func() {
		near.Close()
		_ = await(t, "ServeConn", served) // the client has hung up
	}()
	p := newPeer(t, struct {
		io.Reader
		io.WriteCloser
	}{bufio.NewReaderSize(link{near, stall / 6}, 16<<10), near}, streamWindow(1<<20))
	p.check(p.WriteWindowUpdate(0, 1<<20))
	if a := p.expect(p.get("/"), 200, ""); len(a.body) != size {
		t.Errorf("got %d bytes", len(a.body))
	}
}

// A client writes while it reads, and most give up on a connection when a write fails.
func TestDrainWaitsForAClientThatIsStillReading(t *testing.T) {
	onEachDriverAtOnce(t, func(t *testing.T, d driver) {
		g := newGate()
		defer g.open()
		s := serveHTTP2(t, d, &tine.Server{Handler: func(ctx *tine.RequestCtx) { g.pass(); ctx.Write(make([]byte, 40<<10)) }})
		p := s.dialHTTP2()
		id := p.get("/")
		await(t, "the handler", g.entered)
		go s.shutdown() //nolint:errcheck // the site's cleanup repeats it
		p.until(func() bool { return len(p.pings) > 0 })
		p.check(p.WritePing(true, p.pings[0]))
		g.open()
		for !p.of(id).ended {
			p.check(p.step())
			time.Sleep(400 * time.Millisecond) // it is busy with the frame
			p.check(p.WriteWindowUpdate(0, 100))
		}
		p.expectEnd(http2.ErrCodeNo)
	})
}

func TestOddResponseFieldsLeaveValidFrames(t *testing.T) {
	p := serveHTTP2(t, onLoop, &tine.Server{Handler: func(ctx *tine.RequestCtx) {
		ctx.Response.Header.Set("", "x")
		ctx.Response.Header.Set(":status", "500")
		ctx.Response.Header.Set("X-Empty", "")
		_ = ctx.Response.Header.SetTrailer("X-Never-Set")
		ctx.WriteString("body")
	}}).dialHTTP2()
	if p.expect(p.get("/"), 200, "body"); p.emptyBlocks > 0 {
		t.Error("a trailer with no fields was sent")
	}
}

func TestUploadsThatAreNotReadFreeTheirStreams(t *testing.T) {
	s := serveHTTP2(t, onLoop, &tine.Server{StreamRequestBody: true, Handler: func(ctx *tine.RequestCtx) { fmt.Fprint(ctx, "on ", ctx.ConnID()) }})
	client := s.http2Client()
	client.Timeout = patience
	for range 300 {
		resp, err := client.Post(s.url("/"), "", zeros{})
		if err != nil {
			t.Fatal(err)
		}
		defer resp.Body.Close() // no sooner, since that would reset the stream
		expectText(t, resp.Body, "on 1")
	}
}

func TestOnlyATimeoutResponsesOwnCloseEndsAnHTTP2Connection(t *testing.T) {
	for _, closes := range []bool{false, true} {
		p := serveHTTP2(t, onLoop, &tine.Server{Handler: func(ctx *tine.RequestCtx) {
			var resp tine.Response
			if closes {
				resp.SetConnectionClose()
			}
			ctx.TimeoutErrorWithResponse(&resp)
		}}).dialHTTP2()
		p.expect(p.get("/"), 200, "")
		if p.sync(); (len(p.goAways) > 0) != closes {
			t.Errorf("closes is %v, and got GOAWAY %v", closes, p.goAways)
		}
		p.conn.Close()
	}
}

func TestOnlyAnErrorHandlersOwnCloseEndsAnHTTP2Connection(t *testing.T) {
	for _, closes := range []bool{false, true} {
		p := serveHTTP2(t, onLoop, &tine.Server{
			Handler: func(*tine.RequestCtx) {}, MaxRequestBodySize: 1,
			ErrorHandler: func(ctx *tine.RequestCtx, _ error) {
				if closes {
					ctx.SetConnectionClose()
				}
			},
		}).dialHTTP2()
		p.expect(p.open(false, request("POST", "/", "content-length", "2")), 413, "")
		if p.sync(); (len(p.goAways) > 0) != closes {
			t.Errorf("closes is %v, and got GOAWAY %v", closes, p.goAways)
		}
		p.conn.Close()
	}
}

func TestSocketPathAsAuthorityIsServed(t *testing.T) {
	ln := must(net.Listen("unix", t.TempDir()+"/s"))
	server := &tine.Server{CleartextHTTP2: true, Handler: func(ctx *tine.RequestCtx) { ctx.Write(ctx.Host()) }}
	served := make(chan error)
	go func() { served <- server.Serve(ln) }()
	conn := must(net.Dial("unix", ln.Addr().String()))
	fields := []string{":method", "GET", ":scheme", "http", ":authority", "/run/app.sock", ":path", "/"}
	p := newPeer(t, conn)
	p.expect(p.open(true, fields), 200, "localhost")
	conn.Close()
	ln.Close()
	p.check(<-served)

	p = serveHTTP2(t, onLoop, &tine.Server{Handler: echo}).dialHTTP2()
	p.expect(p.open(true, fields), 400, "Host")
}
