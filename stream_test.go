package tine_test

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"mime/multipart"
	"net"
	"net/http"
	"os"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/iotest"
	"time"

	"github.com/tinehttp/tine"
	"github.com/tinehttp/tine/internal/race"
)

// streamers are the ways to send a body piece by piece.
var streamers = map[string]func(ctx *tine.RequestCtx, source io.Reader){
	"SetBodyStream": func(ctx *tine.RequestCtx, source io.Reader) { ctx.SetBodyStream(source, -1) },
	"SetBodyStreamWriter": func(ctx *tine.RequestCtx, source io.Reader) {
		ctx.SetBodyStreamWriter(func(w *bufio.Writer) { copyAndFlush(w, w.Flush, source) })
	},
	"Flush": func(ctx *tine.RequestCtx, source io.Reader) { copyAndFlush(ctx, ctx.Flush, source) },
}

func copyAndFlush(w io.Writer, flush func() error, source io.Reader) {
	for buf, err := make([]byte, 100<<10), flush(); err == nil; err = errors.Join(err, flush()) {
		var n int
		n, err = source.Read(buf)
		_, _ = w.Write(buf[:n])
	}
}

func onEachStreamer(t *testing.T, test func(t *testing.T, d driver, stream func(*tine.RequestCtx, io.Reader))) {
	for name, stream := range streamers {
		t.Run(name, func(t *testing.T) { onEachDriver(t, func(t *testing.T, d driver) { test(t, d, stream) }) })
	}
}

func TestEachPieceArrivesWhenFlushed(t *testing.T) {
	onEachStreamer(t, func(t *testing.T, d driver, stream func(*tine.RequestCtx, io.Reader)) {
		source, events := io.Pipe()
		c := serveFunc(t, d, func(ctx *tine.RequestCtx) { stream(ctx, source) }).dial()
		body := c.send(get("/")).receiveHead("GET").Body
		for _, event := range []string{"data: 1\n\n", "data: 2\n\n"} {
			must(io.WriteString(events, event))
			expectText(t, body, event)
		}
		events.Close()
		if rest := must(io.ReadAll(body)); len(rest) > 0 {
			t.Errorf("then %q", rest)
		}
	})
}

func TestEndlessStreamEndsForHEAD(t *testing.T) {
	onEachStreamer(t, func(t *testing.T, d driver, stream func(*tine.RequestCtx, io.Reader)) {
		c := serveFunc(t, d, func(ctx *tine.RequestCtx) { stream(ctx, zeros{}) }).dial()
		for range 2 {
			if resp := c.send(head("HEAD", "/")).receiveHead("HEAD"); resp.StatusCode != http.StatusOK {
				t.Errorf("got %d", resp.StatusCode)
			}
		}
	})
}

// countedZeros is an endless reader that counts what it gives.
type countedZeros struct{ given atomic.Int64 }

func (z *countedZeros) Read(p []byte) (int, error) {
	z.given.Add(int64(len(p)))
	return zeros{}.Read(p)
}

// settled returns a count once it has stopped rising.
func settled(t *testing.T, count func() int64) int64 {
	last, since := count(), time.Now()
	eventually(t, "the count settles", func() bool {
		if now := count(); now != last {
			last, since = now, time.Now()
		}
		return last > 0 && time.Since(since) > 50*time.Millisecond
	})
	return last
}

func TestSlowReaderSlowsTheWriter(t *testing.T) {
	onEachStreamer(t, func(t *testing.T, d driver, stream func(*tine.RequestCtx, io.Reader)) {
		var source countedZeros
		c := serveFunc(t, d, func(ctx *tine.RequestCtx) { stream(ctx, &source) }).dial().send(get("/"))
		ahead := settled(t, source.given.Load)
		if ahead > 64<<20 {
			t.Errorf("%d bytes were made for a client that reads none", ahead)
		}
		must(io.CopyN(io.Discard, c.receiveHead("GET").Body, ahead+1<<20))
	})
}

func TestUnreadAnswersHoldBackThePipeline(t *testing.T) {
	onEachDriver(t, func(t *testing.T, d driver) {
		var calls atomic.Int64
		s := serveFunc(t, d, func(ctx *tine.RequestCtx) {
			ctx.SetBody(bytes.Repeat([]byte{byte(calls.Add(1))}, 1<<20))
		})
		c := s.dial().send(strings.Repeat(get("/"), 1000))
		if made := settled(t, calls.Load); made > 64 {
			t.Errorf("%d answers were made for a client that reads none", made)
		}
		for i := range 70 {
			c.expect(200, string(bytes.Repeat([]byte{byte(i + 1)}, 1<<20)))
		}
	})
}

// heapWatch is both ends of a transfer of zeros. Now and then it pauses both, so that no
// garbage is made meanwhile, and notes the peak of the heap.
type heapWatch struct {
	pause               sync.Mutex
	written, next, peak int64
}

func (w *heapWatch) Read(p []byte) (int, error) {
	w.pause.Lock()
	defer w.pause.Unlock()
	return zeros{}.Read(p)
}

func (w *heapWatch) Write(p []byte) (int, error) {
	if w.written += int64(len(p)); w.written > w.next {
		w.pause.Lock()
		defer w.pause.Unlock()
		// What the sockets hold is still moving during the first look.
		w.next, w.peak = w.next+200<<20, max(w.peak, min(liveHeap(), liveHeap()))
	}
	return len(p), nil
}

func TestHugeBodiesTakeConstantMemory(t *testing.T) {
	onEachDriver(t, func(t *testing.T, d driver) {
		size := int64(2<<30 + 1)
		if race.Enabled || d == adopted || d.secure() {
			size = 256 << 20
		}
		s := serve(t, d, &tine.Server{StreamRequestBody: true, Handler: func(ctx *tine.RequestCtx) {
			ctx.SetBodyStream(ctx.RequestBodyStream(), -1)
		}})
		before, c := liveHeap(), s.dial()
		_ = c.SetDeadline(time.Now().Add(10 * patience))
		c.send(head("POST", "/", fmt.Sprint("Content-Length: ", size), "Expect: 100-continue")).expect(100, "")
		var watch heapWatch
		go func() { _, _ = io.CopyN(c, &watch, size) }()
		if n := must(io.Copy(&watch, c.receiveHead("POST").Body)); n != size || watch.peak-before > 1<<20 {
			t.Errorf("%d of %d bytes came back, and the heap grew by %d", n, size, watch.peak-before)
		}
	})
}

func TestIgnoredBodyIsNotARequest(t *testing.T) {
	hidden := strings.Repeat("p", 8<<10) + get("/hidden")
	onEachDriver(t, func(t *testing.T, d driver) {
		var calls atomic.Int32
		s := serve(t, d, &tine.Server{StreamRequestBody: true, Handler: func(ctx *tine.RequestCtx) {
			calls.Add(1)
			if ctx.Write(ctx.Path()); ctx.QueryArgs().Has("flush") {
				_ = ctx.Flush()
			}
		}})
		inChunks := func(target, body string) string {
			return head("POST", target, chunked) + fmt.Sprintf("%x\r\n%s\r\n0\r\n\r\n", len(body), body)
		}
		c := s.dial()
		c.send(post("/a", hidden)).expect(200, "/a")
		c.send(inChunks("/b", get("/hidden"))).expect(200, "/b")
		c.send(inChunks("/c?flush", hidden)).expect(200, "/c")
		c.send(inChunks("/d", hidden)).expectRefusal(200, "/d")
		s.dial().send(post("/e", strings.Repeat(hidden, 100))).expectRefusal(200, "/e")
		s.dial().send(head("POST", "/f", "Expect: 100-continue", "Content-Length: 1")).expectRefusal(200, "/f")
		c = s.dial().send(inChunks("/g?flush", strings.Repeat(hidden, 100)))
		c.expect(200, "/g")
		c.expectClosed()
		if calls.Load() != 7 {
			t.Errorf("%d calls for 7 requests", calls.Load())
		}
	})
}

func TestBrokenStreamedBodyIsNotTakenForWhole(t *testing.T) {
	onEachDriver(t, func(t *testing.T, d driver) {
		s := serve(t, d, &tine.Server{StreamRequestBody: true, MaxStreamedBodySize: 10, Handler: func(ctx *tine.RequestCtx) {
			if _, err := io.ReadAll(ctx.RequestBodyStream()); err != nil && ctx.QueryArgs().Has("own") {
				ctx.Error("my own words", tine.StatusUnprocessableEntity)
			}
		}})
		s.dial().send(head("POST", "/", chunked)+"1\r\na\r\nx\r\n").expectRefusal(400, "chunk size")
		s.dial().send(head("POST", "/", chunked)+"b\r\n").expectRefusal(413, "too large")
		s.dial().send(head("POST", "/?own", chunked)+"x\r\n").expectRefusal(422, "my own words")
	})
}

func TestKeptBodyStreamCannotReadTheNextRequest(t *testing.T) {
	onEachDriver(t, func(t *testing.T, d driver) {
		var kept io.Reader
		c := serve(t, d, &tine.Server{StreamRequestBody: true, Handler: func(ctx *tine.RequestCtx) {
			if kept == nil {
				kept = ctx.RequestBodyStream()
				go func() { _, _ = io.ReadAll(kept) }()
				return
			}
			_, err := kept.Read(make([]byte, 1))
			fmt.Fprint(ctx, errors.Is(err, tine.ErrRequestEnded), string(ctx.PostBody()))
		}}).dial()
		c.send(head("POST", "/", "Content-Length: 1")).expect(200, "")
		c.send("a"+post("/", "b")).expect(200, "trueb")
	})
}

func TestSkippedBodyIsNotReadAsWhole(t *testing.T) {
	onEachDriver(t, func(t *testing.T, d driver) {
		kept := make(chan io.Reader, 1)
		c := serve(t, d, &tine.Server{StreamRequestBody: true, Handler: func(ctx *tine.RequestCtx) {
			kept <- ctx.RequestBodyStream()
			ctx.Write(make([]byte, 16<<20))
		}}).dial()
		c.send(head("POST", "/", "Content-Length: 6") + "aaa").receiveHead("GET")
		c.send("bbb")
		if got, err := io.ReadAll(<-kept); !errors.Is(err, tine.ErrRequestEnded) {
			t.Errorf("aaabbb was read as %q, %v", got, err)
		}
	})
}

func TestStreamThatFailsAtOnceIsA500(t *testing.T) {
	s := serveFunc(t, onLoop, func(ctx *tine.RequestCtx) { ctx.SetBodyStream(iotest.ErrReader(os.ErrInvalid), -1) })
	// The head leaves by itself if the process stalls for some milliseconds.
	eventually(t, "a 500 comes", func() bool {
		status := s.dial().send(get("/")).receiveHead("GET").StatusCode
		return status == http.StatusInternalServerError
	})
	s.log.take()
}

type closeCounter struct {
	io.Reader
	closed chan struct{}
}

func (c closeCounter) Close() error {
	c.closed <- struct{}{}
	return nil
}

func TestFailedStreamDoesNotLookWhole(t *testing.T) {
	onEachDriver(t, func(t *testing.T, d driver) {
		closed := make(chan struct{}, 10)
		s := serveFunc(t, d, func(ctx *tine.RequestCtx) {
			switch source := io.Reader(strings.NewReader("part")); string(ctx.Path()) {
			case "/short":
				ctx.SetBodyStream(closeCounter{source, closed}, 10)
			case "/fails":
				ctx.SetBodyStream(closeCounter{io.MultiReader(source, iotest.ErrReader(fmt.Errorf("upstream: %w", io.EOF))), closed}, -1)
			case "/long":
				closed <- struct{}{}
				ctx.Response.Header.SetContentLength(2)
				_ = ctx.Flush()
				ctx.WriteString("part")
			}
		})
		for _, request := range []string{get("/short"), get("/fails"), get("/long")} {
			c := s.dial()
			if _, err := io.ReadAll(c.send(request).receiveHead("GET").Body); err == nil {
				t.Errorf("%q looks whole", request)
			}
			c.Close()
			await(t, "the stream's Close", closed)
		}
		eventually(t, "each failure is logged", func() bool { return len(s.log.peek()) == 3 })
		if s.log.take(); len(closed) > 0 {
			t.Error("a stream was closed twice")
		}
	})
}

func TestSpilledUploadIsRemoved(t *testing.T) {
	onEachDriver(t, func(t *testing.T, d driver) {
		saved := t.TempDir() + "/saved"
		spill := t.TempDir()
		t.Setenv("TMPDIR", spill)
		s := serve(t, d, &tine.Server{StreamRequestBody: true, Handler: func(ctx *tine.RequestCtx) {
			file := must(ctx.FormFile("file"))
			fmt.Fprint(ctx, len(must(os.ReadDir(spill))), tine.SaveMultipartFile(file, saved))
			if ctx.QueryArgs().Has("kept") {
				ctx.Done()
			} else if ctx.QueryArgs().Has("late") {
				ctx.TimeoutErrorWithCode("late", tine.StatusRequestTimeout)
			}
		}})
		var form bytes.Buffer
		w := multipart.NewWriter(&form)
		must(io.CopyN(must(w.CreateFormFile("file", "a.bin")), zeros{}, 20<<20))
		w.Close()
		for _, target := range []string{"/", "/?kept"} {
			c := s.dial()
			c.send(post(target, form.String(), "Content-Type: "+w.FormDataContentType())).expect(200, "1 <nil>")
			c.send(get("/", "Host: twice")).expectRefusal(400, "Host") // so the request before has ended
			if left := must(os.ReadDir(spill)); len(left) > 0 || must(os.Stat(saved)).Size() != 20<<20 {
				t.Errorf("left %v", left)
			}
		}
		s.dial().send(post("/?late", form.String(), "Content-Type: "+w.FormDataContentType())).expectRefusal(408, "late")
		eventually(t, "the abandoned upload is removed", func() bool { runtime.GC(); return len(must(os.ReadDir(spill))) == 0 })
	})
}

func TestHijack(t *testing.T) {
	onEachDriver(t, func(t *testing.T, d driver) {
		s := serve(t, d, &tine.Server{IdleTimeout: time.Millisecond, Handler: func(ctx *tine.RequestCtx) {
			if ctx.QueryArgs().Has("watch") {
				_ = ctx.Context()
			}
			ctx.SetStatusCode(tine.StatusSwitchingProtocols)
			ctx.Response.Header.Set("Connection", "Upgrade")
			ctx.HijackSetNoResponse(ctx.QueryArgs().Has("silent"))
			ctx.Hijack(func(conn net.Conn) {
				fmt.Fprint(conn, string(ctx.Path()), ctx.Context().Err())
				_, _ = io.Copy(conn, conn)
				fmt.Fprint(conn, "bye")
			})
		}})
		var clients []*client
		for _, query := range []string{"", "watch", "silent"} {
			c := s.dial().send(get("/a?"+query) + "early")
			if query != "silent" {
				if resp := c.receiveHead("GET"); resp.StatusCode != http.StatusSwitchingProtocols || resp.Header.Get("Connection") != "Upgrade" {
					t.Fatalf("got %d %v", resp.StatusCode, resp.Header)
				}
			}
			expectText(t, c.r, "/a<nil>early")
			clients = append(clients, c)
		}
		if err := s.shutdown(); err != nil {
			t.Fatal(err)
		}
		for _, c := range clients {
			expectText(t, c.send("late").closeWrite().r, "latebye")
			c.expectClosed()
		}
	})
}

type untilCancelled struct{ context.Context }

func (r untilCancelled) Read([]byte) (int, error) {
	<-r.Done()
	return 0, r.Err()
}

func TestClientThatLeavesAStreamIsNotLogged(t *testing.T) {
	onEachDriver(t, func(t *testing.T, d driver) {
		ended := make(chan struct{})
		s := serveFunc(t, d, func(ctx *tine.RequestCtx) {
			ctx.SetBodyStream(untilCancelled{ctx.Context()}, -1)
			ctx.AfterResponse(func(int, int64) { close(ended) })
		})
		c := s.dial().send(get("/"))
		c.receiveHead("GET")
		c.Close()
		await(t, "the end of the response", ended)
		if lines := s.log.take(); len(lines) > 0 {
			t.Errorf("logged %q", lines)
		}
	})
}
