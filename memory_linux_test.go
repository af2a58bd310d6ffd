package tine_test

import (
	"bytes"
	"fmt"
	"io"
	"runtime"
	"runtime/debug"
	"strings"
	"sync"
	"testing"

	"github.com/tinehttp/tine"
	"github.com/tinehttp/tine/compress"
)

const mib = 1 << 20

// blob is what large bodies are cut from.
var blob = sync.OnceValue(func() string { return strings.Repeat("b", 4*mib) })

// stallUpload sends all but the last byte of a body, and returns once the server holds it.
func (s *site) stallUpload(size int, fields ...string) *client {
	before := s.BufferedBytes()
	c := s.dial().send(strings.TrimSuffix(post("/", blob()[:size], fields...), "b"))
	eventually(s.t, "the upload is held", func() bool { return s.BufferedBytes() >= before+int64(size)*3/4 })
	return c
}

func TestLimitOnMemoryLetsSmallRequestsGoOn(t *testing.T) {
	onEachDriverAtOnce(t, func(t *testing.T, d driver) {
		g := newGate()
		defer g.open()
		s := serveOverloaded(t, d, &tine.Server{MaxBufferedBytes: 4 * mib, Handler: func(ctx *tine.RequestCtx) {
			g.handler(ctx)
			if string(ctx.Path()) == "/download" {
				ctx.WriteString(blob()[:mib])
			}
		}})
		upload := blob()[:mib-100]
		var holders []*client
		for range 4 { // nothing can take their memory from handlers
			holders = append(holders, s.dial().send(post("/wait", upload)))
			await(t, "the upload", g.entered)
		}

		uploader, c := s.dial(), s.dial()
		go io.WriteString(uploader, post("/", upload)) //nolint:errcheck // the refusal tells
		c.send(get("/small")).expect(200, "/small")
		c.send(post("/", upload[:60<<10])).expect(200, "/"+upload[:60<<10])
		c.send(get("/", "Cookie: "+upload[:20<<10])).expect(200, "/")
		if c.send(get("/download")).expect(503, "too much data is buffered\n").Header.Get("Retry-After") == "" {
			t.Error("no Retry-After")
		}
		uploader.expectRefusal(503, "too much data")

		g.open()
		for _, holder := range holders { // their answers are as large again, and none is cut
			holder.expect(200, "/wait"+upload)
		}
		c.send(post("/", upload)).expect(200, "/"+upload)
		c.send(get("/download")).expect(200, "/download"+blob()[:mib])
	})
}

func lengthOfBody(ctx *tine.RequestCtx) { fmt.Fprint(ctx, len(ctx.PostBody())) }

func TestSlowestUploadLosesItsMemory(t *testing.T) {
	onEachDriverAtOnce(t, func(t *testing.T, d driver) {
		s := serveOverloaded(t, d, &tine.Server{MaxBufferedBytes: 4 * mib, Handler: lengthOfBody})
		var stalled []*client
		for range 4 {
			stalled = append(stalled, s.stallUpload(mib))
		}
		s.dial().send(post("/", blob()[:mib])).expect(200, "1048576")

		refused := 0
		for _, c := range stalled {
			if c.send("b").receive().StatusCode == tine.StatusServiceUnavailable {
				refused++
			}
		}
		if refused == 0 || refused > 2 {
			t.Errorf("%d of 4 uploads made way for one", refused)
		}
	})
}

func TestAddressThatHoldsMostLoses(t *testing.T) {
	t.Parallel()
	for name, server := range map[string]*tine.Server{
		"direct":    {},
		"forwarded": {TrustedProxies: []string{"127.0.0.1"}, ForwardedHeader: "X-Real-IP"},
	} {
		t.Run(name, func(t *testing.T) {
			server.MaxBufferedBytes, server.Handler = 8*mib, lengthOfBody
			s := serveOverloaded(t, onLoop, server)
			as := func(host byte) (*site, string) {
				if name == "direct" {
					return s.from(host), "A: b"
				}
				return s, fmt.Sprint("X-Real-IP: 192.0.2.", host)
			}
			modest, field := as(2)
			slowest := modest.stallUpload(mib, field)
			greedy, field := as(3)
			for range 7 {
				greedy.stallUpload(mib, field)
			}
			newcomer, field := as(4)
			newcomer.dial().send(post("/", blob()[:2*mib], field)).expect(200, "2097152")
			slowest.send("b").expect(200, "1048576")
		})
	}
}

func TestNoAddressIsLimitedWhileThereIsRoom(t *testing.T) {
	t.Parallel()
	s := serve(t, onLoop, &tine.Server{MaxBufferedBytes: 16 * mib, Handler: lengthOfBody})
	var uploads []*client
	for range 14 {
		uploads = append(uploads, s.stallUpload(mib))
	}
	s.from(2).dial().send(post("/", blob()[:mib])).expect(200, "1048576")
	for _, c := range uploads {
		c.send("b").expect(200, "1048576")
	}
}

func TestUnreadResponsesLoseTheirMemory(t *testing.T) {
	for name, handler := range map[string]tine.RequestHandler{
		"written": func(ctx *tine.RequestCtx) { ctx.WriteString(blob()[:mib]) },
		"raw":     func(ctx *tine.RequestCtx) { ctx.Response.SetBodyRaw([]byte(blob()[:mib])) },
		"flushed": func(ctx *tine.RequestCtx) { ctx.WriteString(blob()[:mib]); _ = ctx.Flush() },
	} {
		t.Run(name, func(t *testing.T) {
			s := serveOverloaded(t, onLoop, &tine.Server{MaxBufferedBytes: 8 * mib, Handler: handler})
			p := s.dialHTTP2(streamWindow(0))
			ended := func() (n int) {
				for _, a := range p.answers {
					if a.reset != nil || a.status == "503" {
						n++
					}
				}
				return n
			}
			for range 20 { // a POST cannot be refused once it has had its effect
				p.open(true, request("POST", "/"))
			}
			p.until(func() bool { return ended() >= 10 })
			eventually(t, "another client is served", func() bool {
				return s.from(2).dial().send(get("/")).receive().body == blob()[:mib]
			})
		})
	}
}

func TestSharedRawBodyCountsOnce(t *testing.T) {
	page := []byte(blob()[:mib])
	s := serveHTTP2(t, onLoop, &tine.Server{MaxBufferedBytes: 8 * mib, Handler: func(ctx *tine.RequestCtx) { ctx.Response.SetBodyRaw(page) }})
	p := s.dialHTTP2(streamWindow(0))
	for range 50 {
		id := p.get("/")
		p.until(func() bool { return p.of(id).status != "" })
		if a := p.of(id); a.status != "200" {
			t.Fatalf("stream %d: got %s", id, a.status)
		}
	}
}

func TestDefaultBudgetFollowsTheMemoryLimit(t *testing.T) {
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(256 * mib))
	s := serveFunc(t, onLoop, echo)
	s.dial().send(get("/")).expect(200, "/")
	if got := s.BufferLimit(); got != 64*mib {
		t.Errorf("the budget is %d MiB", got/mib)
	}
}

func TestFormsAreChargedBeforeTheirHandlers(t *testing.T) {
	t.Parallel()
	const urlEncoded = "Content-Type: application/x-www-form-urlencoded"
	g := newGate()
	defer g.open()
	s := serveOverloaded(t, onLoop, &tine.Server{MaxBufferedBytes: 16 * mib, Handler: g.handler})
	s.dial().send(post("/", strings.Repeat("a&", mib), urlEncoded)).expectRefusal(413, "too many fields")
	s.dial().send(post("/wait", strings.Repeat("a&", 100_000), urlEncoded))
	await(t, "the handler", g.entered)
	if held := s.BufferedBytes(); held < 100_000*16 {
		t.Errorf("%d bytes count for 100,000 arguments", held)
	}
}

func TestStreamedFormIsChargedForWhatStaysInMemory(t *testing.T) {
	t.Parallel()
	var s *site
	s = serveOverloaded(t, onLoop, &tine.Server{MaxBufferedBytes: 32 * mib, StreamRequestBody: true, Handler: func(ctx *tine.RequestCtx) {
		text := ctx.FormValue("x")
		fmt.Fprint(ctx, len(text)/mib, s.BufferedBytes() > 3*mib)
	}})
	form := func(disposition string, pieces int) string {
		content := "--x\r\nContent-Disposition: form-data; " + disposition + "\r\n\r\n" + strings.Repeat(blob(), pieces) + "\r\n--x--\r\n"
		return post("/", content, "Content-Type: multipart/form-data; boundary=x")
	}
	c := s.dial()
	c.send(form("name=x", 1)).expect(200, "4 true")
	c.send(form("name=x; filename=x", 2)).expect(200, "0 false")
}

// FormValue cannot report a failure, so the handler's answer must not pass for right.
func TestStreamedFormWithoutMemoryIsRefused(t *testing.T) {
	t.Parallel()
	g := newGate()
	defer g.open()
	s := serveOverloaded(t, onLoop, &tine.Server{MaxBufferedBytes: 4 * mib, StreamRequestBody: true, Handler: func(ctx *tine.RequestCtx) {
		if ctx.FormValue("x") == nil && len(ctx.PostBody()) > 0 {
			g.pass()
		}
	}})
	for range 3 {
		s.dial().send(post("/", blob()[:mib]))
		await(t, "a holder", g.entered)
	}
	content := "--x\r\nContent-Disposition: form-data; name=x\r\n\r\n" + blob()[:mib] + "\r\n--x--\r\n"
	c := s.dial()
	go io.WriteString(c, post("/", content, "Content-Type: multipart/form-data; boundary=x")) //nolint:errcheck // the refusal tells
	c.expect(503, "too much data is buffered\n")
}

func TestBodyOfALateHandlerCountsUntilItIsCollected(t *testing.T) {
	g := newGate()
	defer g.open()
	s := serveFunc(t, onLoop, func(ctx *tine.RequestCtx) {
		ctx.TimeoutErrorWithCode("late", tine.StatusRequestTimeout)
		go func() {
			g.pass()
			_ = ctx.PostBody()
		}()
	})
	s.dial().send(post("/", blob()[:mib])).expectRefusal(408, "late")
	runtime.GC()
	if held := s.BufferedBytes(); held < mib*3/4 {
		t.Errorf("%d bytes count", held)
	}
	g.open()
	eventually(t, "the body is collected", func() bool {
		runtime.GC()
		return s.BufferedBytes() == 0
	})
}

func TestCompressedResponseLetsGoOfItsSource(t *testing.T) {
	s := serveHTTP2(t, onLoop, &tine.Server{Handler: compress.Handler(func(ctx *tine.RequestCtx) { ctx.WriteString(blob()) })})
	p := s.dialHTTP2(streamWindow(0))
	for range 10 {
		id := p.open(true, request("GET", "/", "accept-encoding", "gzip"))
		p.until(func() bool { return p.of(id).status != "" })
	}
	if held := s.BufferedBytes(); held > mib {
		t.Errorf("10 small responses hold %d KiB", held>>10)
	}
}

func TestIdleHTTP2ConnectionKeepsNoLargeHead(t *testing.T) {
	const connections = 30
	s := serveHTTP2(t, onLoop, &tine.Server{Handler: echo})
	value := string(bytes.Repeat([]byte{'~'}, 250_000)) // too rare a letter for Huffman coding
	before := liveHeap()
	for range connections {
		p := s.dialHTTP2()
		p.expect(p.open(true, request("GET", "/", "x", value)), 431, "")
		*p = peer{}
	}
	if each := (liveHeap() - before) / connections; each > 64<<10 {
		t.Errorf("each holds %d KiB", each>>10)
	}
}
