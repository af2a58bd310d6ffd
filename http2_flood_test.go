package tine_test

import (
	"io"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/tinehttp/tine"
	"golang.org/x/net/http2"
)

func TestHTTP2FloodsEndTheConnection(t *testing.T) {
	const most = 20_000
	open := func(p *peer) { p.open(false, request("POST", "/")) }
	fat := strings.Repeat("a", 4000)
	for name, flood := range map[string]struct {
		first func(*peer)
		next  func(*peer) error
	}{
		"rapid reset": {next: func(p *peer) error {
			_ = p.writeFields(p.nextID(), false, request("POST", "/"))
			return p.WriteRSTStream(p.lastID, http2.ErrCodeCancel)
		}},
		"provoked resets": {next: func(p *peer) error {
			_ = p.writeFields(p.nextID(), false, request("POST", "/"))
			return p.WriteWindowUpdate(p.lastID, 0)
		}},
		"streams over the limit": {next: func(p *peer) error { return p.writeFields(p.nextID(), false, request("POST", "/")) }},
		"empty CONTINUATION": {
			first: func(p *peer) { p.check(p.WriteHeaders(http2.HeadersFrameParam{StreamID: 1})) },
			next:  func(p *peer) error { return p.WriteContinuation(1, false, nil) },
		},
		"full CONTINUATION": {
			first: func(p *peer) { p.check(p.WriteHeaders(http2.HeadersFrameParam{StreamID: 1})) },
			next:  func(p *peer) error { return p.WriteContinuation(1, false, p.encode([]string{"x", fat + fat})) },
		},
		"HPACK expansion": {
			first: func(p *peer) { p.open(true, request("GET", "/", "x", fat)) },
			next: func(p *peer) error {
				const newestEntry = "\xbe"
				block := "\x82\x87\x84" + strings.Repeat(newestEntry, 1000) // 4 MB
				return p.WriteHeaders(http2.HeadersFrameParam{StreamID: p.nextID(), BlockFragment: []byte(block), EndHeaders: true, EndStream: true})
			},
		},
		"PING":          {next: func(p *peer) error { return p.WritePing(false, [8]byte{}) }},
		"SETTINGS":      {next: func(p *peer) error { return p.WriteSettings() }},
		"PRIORITY":      {next: func(p *peer) error { return p.WritePriority(1, http2.PriorityParam{}) }},
		"WINDOW_UPDATE": {next: func(p *peer) error { return p.WriteWindowUpdate(0, 1) }},
		"unknown":       {next: func(p *peer) error { return p.WriteRawFrame(0xff, 0, 0, nil) }},
		"empty DATA":    {first: open, next: func(p *peer) error { return p.WriteData(1, false, nil) }},
	} {
		t.Run(name, func(t *testing.T) {
			s := serveHTTP2(t, onLoop, &tine.Server{Handler: echo})
			p := s.dialHTTP2()
			if flood.first != nil {
				flood.first(p)
			}
			ended := make(chan struct{})
			go func() {
				defer close(ended)
				for range most {
					if flood.next(p) != nil {
						return
					}
				}
			}()
			p.until(func() bool { return len(p.goAways) > 0 })
			if code := p.goAways[0].code; code != http2.ErrCodeEnhanceYourCalm {
				t.Errorf("GOAWAY with %v", code)
			}
			p.conn.Close()
			<-ended
			other := s.dialHTTP2()
			other.expect(other.get("/other"), 200, "/other")
		})
	}
}

func TestResetsStartNoMoreHandlersThanStreams(t *testing.T) {
	g := newGate()
	defer g.open()
	var handlers atomic.Int32
	p := serveHTTP2(t, onLoop, &tine.Server{Handler: func(ctx *tine.RequestCtx) { handlers.Add(1); g.handler(ctx) }}).dialHTTP2()
	for i := range 600 {
		id := p.get("/wait")
		if i < 250 {
			await(t, "a handler", g.entered)
		}
		p.check(p.WriteRSTStream(id, http2.ErrCodeCancel))
	}
	last := p.get("/last")
	p.sync()
	g.open()
	if p.expect(last, 200, "/last"); handlers.Load() != 251 {
		t.Errorf("%d handlers ran", handlers.Load())
	}
}

// A map that is being dragged: most tiles of each view are cancelled at once.
func TestBrowserThatCancelsIsNoFlood(t *testing.T) {
	p := serveHTTP2(t, onLoop, &tine.Server{Handler: func(ctx *tine.RequestCtx) {
		if string(ctx.Path()) == "/unwanted" {
			<-ctx.Context().Done()
		}
	}}).dialHTTP2()
	for range 50 {
		for range 75 {
			p.check(p.WriteRSTStream(p.get("/unwanted"), http2.ErrCodeCancel))
		}
		for range 25 {
			id := p.get("/wanted")
			p.check(p.WritePriority(id, http2.PriorityParam{Weight: 9}))
			p.expect(id, 200, "")
		}
	}
}

func TestWindowsThatNeverOpenHoldBoundedMemory(t *testing.T) {
	const limit = 1 << 20
	large := make([]byte, 40<<10)
	for name, handler := range map[string]tine.RequestHandler{
		"whole":   func(ctx *tine.RequestCtx) { ctx.Write(large[:16<<10]) },
		"raw":     func(ctx *tine.RequestCtx) { ctx.Response.SetBodyRaw(large) },
		"flushed": func(ctx *tine.RequestCtx) { ctx.Write(large[:16<<10]); _ = ctx.Flush() },
		"stream":  func(ctx *tine.RequestCtx) { ctx.SetBodyStream(io.LimitReader(zeros{}, 32<<10), -1) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := serveOverloaded(t, onLoop, &tine.Server{MaxBufferedBytes: limit, Handler: handler})
			p := s.dialHTTP2(streamWindow(0))
			for range 200 {
				p.get("/")
			}
			p.until(func() bool {
				shed := 0
				for _, a := range p.answers {
					if a.reset != nil && (*a.reset == http2.ErrCodeEnhanceYourCalm || *a.reset == http2.ErrCodeRefusedStream) {
						shed++
					}
				}
				return shed >= 150
			})
			if held := s.BufferedBytes(); held > limit*5/4 {
				t.Errorf("%d bytes are held", held)
			}
			other := s.dialHTTP2(streamWindow(1 << 20))
			other.check(other.WriteWindowUpdate(0, 1<<20))
			other.expect(other.get("/"), 200, "")
		})
	}
}

func TestClientThatNeverReadsIsCut(t *testing.T) {
	onEachDriverAtOnce(t, func(t *testing.T, d driver) {
		cancelled := make(chan struct{})
		p := serveHTTP2(t, d, &tine.Server{StallTimeout: patience / 150, Handler: func(ctx *tine.RequestCtx) {
			if string(ctx.Path()) == "/endless" {
				ctx.SetBodyStream(zeros{}, -1)
				return
			}
			<-ctx.Context().Done()
			close(cancelled)
		}}).dialHTTP2(streamWindow(1 << 30))
		p.check(p.WriteWindowUpdate(0, 1<<30))
		p.get("/bystander")
		p.get("/endless")
		await(t, "the end of the connection", cancelled)
	})
}
