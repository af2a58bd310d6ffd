package h2server_test

import (
	"io"
	"strings"
	"sync/atomic"
	"testing"

	"golang.org/x/net/http2"

	"github.com/tinehttp/tine"
	st "github.com/tinehttp/tine/internal/servertest"
)

func TestHTTP2FloodsEndTheConnection(t *testing.T) {
	const most = 20_000
	open := func(p *st.H2Client) { p.Open(false, st.H2Request("POST", "/")) }
	fat := strings.Repeat("a", 4000)
	for name, flood := range map[string]struct {
		first func(*st.H2Client)
		next  func(*st.H2Client) error
	}{
		"rapid reset": {next: func(p *st.H2Client) error {
			_ = p.WriteFields(p.NextID(), false, st.H2Request("POST", "/"))
			return p.WriteRSTStream(p.LastID, http2.ErrCodeCancel)
		}},
		"provoked resets": {next: func(p *st.H2Client) error {
			_ = p.WriteFields(p.NextID(), false, st.H2Request("POST", "/"))
			return p.WriteWindowUpdate(p.LastID, 0)
		}},
		"streams over the limit": {next: func(p *st.H2Client) error { return p.WriteFields(p.NextID(), false, st.H2Request("POST", "/")) }},
		"empty CONTINUATION": {
			first: func(p *st.H2Client) { p.Check(p.WriteHeaders(http2.HeadersFrameParam{StreamID: 1})) },
			next:  func(p *st.H2Client) error { return p.WriteContinuation(1, false, nil) },
		},
		"full CONTINUATION": {
			first: func(p *st.H2Client) { p.Check(p.WriteHeaders(http2.HeadersFrameParam{StreamID: 1})) },
			next:  func(p *st.H2Client) error { return p.WriteContinuation(1, false, p.Encode([]string{"x", fat + fat})) },
		},
		"HPACK expansion": {
			first: func(p *st.H2Client) { p.Open(true, st.H2Request("GET", "/", "x", fat)) },
			next: func(p *st.H2Client) error {
				const newestEntry = "\xbe"
				block := "\x82\x87\x84" + strings.Repeat(newestEntry, 1000) // 4 MB
				return p.WriteHeaders(http2.HeadersFrameParam{StreamID: p.NextID(), BlockFragment: []byte(block), EndHeaders: true, EndStream: true})
			},
		},
		"PING":          {next: func(p *st.H2Client) error { return p.WritePing(false, [8]byte{}) }},
		"SETTINGS":      {next: func(p *st.H2Client) error { return p.WriteSettings() }},
		"PRIORITY":      {next: func(p *st.H2Client) error { return p.WritePriority(1, http2.PriorityParam{}) }},
		"WINDOW_UPDATE": {next: func(p *st.H2Client) error { return p.WriteWindowUpdate(0, 1) }},
		"unknown":       {next: func(p *st.H2Client) error { return p.WriteRawFrame(0xff, 0, 0, nil) }},
		"empty DATA":    {first: open, next: func(p *st.H2Client) error { return p.WriteData(1, false, nil) }},
	} {
		t.Run(name, func(t *testing.T) {
			s := st.ServeHTTP2(t, st.Loop, &tine.Server{Handler: st.Echo})
			p := s.DialHTTP2()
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
			p.ReadUntil(func() bool { return len(p.GoAways) > 0 })
			if code := p.GoAways[0].Code; code != http2.ErrCodeEnhanceYourCalm {
				t.Errorf("GOAWAY with %v", code)
			}
			p.Conn.Close()
			<-ended
			other := s.DialHTTP2()
			other.Expect(other.Get("/other"), 200, "/other")
		})
	}
}

func TestResetsStartNoMoreHandlersThanStreams(t *testing.T) {
	g := st.NewGate()
	defer g.Open()
	var handlers atomic.Int32
	p := st.ServeHTTP2(t, st.Loop, &tine.Server{Handler: func(ctx *tine.RequestCtx) {
		handlers.Add(1)
		g.Handler(ctx)
	}}).DialHTTP2()
	for i := range 600 {
		id := p.Get("/wait")
		if i < 250 {
			st.Await(t, "a handler", g.Entered)
		}
		p.Check(p.WriteRSTStream(id, http2.ErrCodeCancel))
	}
	last := p.Get("/last")
	p.Sync()
	g.Open()
	p.Expect(last, 200, "/last")
	if handlers.Load() != 251 {
		t.Errorf("%d handlers ran", handlers.Load())
	}
}

// A map that is being dragged: most tiles of each view are cancelled at once.
func TestBrowserThatCancelsIsNoFlood(t *testing.T) {
	p := st.ServeHTTP2(t, st.Loop, &tine.Server{Handler: func(ctx *tine.RequestCtx) {
		if string(ctx.Path()) == "/unwanted" {
			<-ctx.Context().Done()
		}
	}}).DialHTTP2()
	for range 50 {
		for range 75 {
			p.Check(p.WriteRSTStream(p.Get("/unwanted"), http2.ErrCodeCancel))
		}
		for range 25 {
			id := p.Get("/wanted")
			p.Check(p.WritePriority(id, http2.PriorityParam{Weight: 9}))
			p.Expect(id, 200, "")
		}
	}
}

func TestWindowsThatNeverOpenHoldBoundedMemory(t *testing.T) {
	t.Parallel()
	const limit = 1 << 20
	large := make([]byte, 40<<10)
	for name, handler := range map[string]tine.RequestHandler{
		"whole": func(ctx *tine.RequestCtx) { ctx.Write(large[:16<<10]) },
		"raw":   func(ctx *tine.RequestCtx) { ctx.Response.SetBodyRaw(large) },
		"flushed": func(ctx *tine.RequestCtx) {
			ctx.Write(large[:16<<10])
			_ = ctx.Flush()
		},
		"stream": func(ctx *tine.RequestCtx) { ctx.SetBodyStream(io.LimitReader(st.Zeros{}, 32<<10), -1) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := st.ServeOverloaded(t, st.Loop, &tine.Server{MaxBufferedBytes: limit, Handler: handler})
			p := s.DialHTTP2(st.StreamWindow(0))
			for range 200 {
				p.Get("/")
			}
			p.ReadUntil(func() bool {
				shed := 0
				for _, a := range p.Streams {
					if a.Reset != nil && (*a.Reset == http2.ErrCodeEnhanceYourCalm || *a.Reset == http2.ErrCodeRefusedStream) {
						shed++
					}
				}
				return shed >= 150
			})
			if held := s.BufferedBytes(); held > limit*5/4 {
				t.Errorf("%d bytes are held", held)
			}
			other := s.DialHTTP2(st.StreamWindow(1 << 20))
			other.Check(other.WriteWindowUpdate(0, 1<<20))
			other.Expect(other.Get("/"), 200, "")
		})
	}
}

func TestClientThatLeavesAfterTheFirstEventIsNoFlood(t *testing.T) {
	p := st.ServeHTTP2(t, st.Loop, &tine.Server{Handler: func(ctx *tine.RequestCtx) {
		_ = ctx.Flush()
		<-ctx.Context().Done()
	}}).DialHTTP2()
	for range 30 {
		var ids [100]uint32
		for i := range ids {
			ids[i] = p.Get("/")
		}
		for _, id := range ids {
			p.ReadUntil(func() bool { return p.Stream(id).Status != "" })
			p.Check(p.WriteRSTStream(id, http2.ErrCodeCancel))
		}
	}
}

// Until it has our SETTINGS, a client knows of no limit on streams (RFC 9113 6.5.2).
func TestProxyThatOpensWithABacklogIsNoFlood(t *testing.T) {
	g := st.NewGate()
	defer g.Open()
	p := st.ServeHTTP2(t, st.Loop, &tine.Server{Handler: g.Handler}).DialHTTP2()
	for range 2000 {
		p.Get("/wait")
	}
	p.ExpectReset(p.LastID, http2.ErrCodeRefusedStream)
	g.Open()
	p.Expect(1, 200, "/wait")
}

func TestTrailersThatNobodyReadsAreBounded(t *testing.T) {
	g := st.NewGate()
	defer g.Open()
	p := st.ServeHTTP2(t, st.Loop, &tine.Server{StreamRequestBody: true, Handler: g.Handler}).DialHTTP2()
	var trailer []string // 60 KB, which HPACK makes 15 bytes of
	for range 15 {
		trailer = append(trailer, "x", strings.Repeat("a", 4000))
	}
	for range 100 {
		p.Check(p.WriteFields(p.Open(false, st.H2Request("POST", "/wait")), true, trailer))
	}
	p.Sync()
	if p.Stream(p.LastID).Reset == nil {
		t.Error("6 MB of trailers are held")
	}
	g.Open()
	for id := uint32(1); id <= p.LastID; id += 2 {
		p.Receive(id)
	}
	p.Check(p.WriteFields(p.Open(false, st.H2Request("POST", "/after")), true, trailer))
	p.Expect(p.LastID, 200, "/after")
}
