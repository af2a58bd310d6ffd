package compress_test

import (
	"bufio"
	"errors"
	"io"
	"os"
	"runtime"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/tinehttp/tine"
	"github.com/tinehttp/tine/compress"
)

// ways send each of the pieces as it comes.
var ways = map[string]func(ctx *tine.RequestCtx, pieces <-chan string){
	"Flush": func(ctx *tine.RequestCtx, pieces <-chan string) {
		for piece := range pieces {
			ctx.WriteString(piece)
			_ = ctx.Flush() // the client sees a failure
		}
	},
	"SetBodyStreamWriter": func(ctx *tine.RequestCtx, pieces <-chan string) {
		ctx.SetBodyStreamWriter(func(w *bufio.Writer) {
			for piece := range pieces {
				must(w.WriteString(piece))
				w.Flush()
			}
		})
	},
	"SetBodyStream": streamPieces,
	"Flush, SetBodyStream": func(ctx *tine.RequestCtx, pieces <-chan string) {
		ctx.WriteString(<-pieces)
		_ = ctx.Flush() // the client sees a failure
		streamPieces(ctx, pieces)
	},
	"SetBodyStream, Flush": func(ctx *tine.RequestCtx, pieces <-chan string) {
		streamPieces(ctx, pieces)
		_ = ctx.Flush() // the client sees a failure
	},
}

func streamPieces(ctx *tine.RequestCtx, pieces <-chan string) {
	r, w := io.Pipe()
	ctx.SetBodyStream(r, -1)
	go func() {
		defer w.Close()
		for piece := range pieces {
			must(io.WriteString(w, piece))
		}
	}()
}

func TestEachPieceArrivesBeforeTheNextIsMade(t *testing.T) {
	for name, way := range ways {
		for _, coding := range codings {
			t.Run(name+" "+coding, func(t *testing.T) {
				pieces := make(chan string, 1)
				pieces <- "first"
				// The outer wrapper must notice that the inner one has done the work.
				s := serve(t, compress.Handler(compress.Handler(func(ctx *tine.RequestCtx) { way(ctx, pieces) })))
				body := s.get("/", "Accept-Encoding: "+coding).has(200, "Content-Encoding: "+coding, "Vary: Accept-Encoding").decoded()
				for i, piece := range []string{"first", strings.Repeat(text, 40), "x"} {
					if i > 0 {
						pieces <- piece
					}
					got := make([]byte, len(piece))
					if _, err := io.ReadFull(body, got); err != nil || string(got) != piece {
						t.Errorf("piece %d: %.20q, %v", i, got, err)
					}
				}
				close(pieces)
				if rest, err := io.ReadAll(body); err != nil || len(rest) > 0 {
					t.Errorf("at the end: %q, %v", rest, err)
				}
			})
		}
	}
}

func TestFlushesAroundTheWrapper(t *testing.T) {
	inner := compress.Handler(func(ctx *tine.RequestCtx) {
		ctx.Response.Header.SetContentLength(2 * len(text))
		writeText(ctx)
		_ = ctx.Flush() // the client sees a failure
		writeText(ctx)
	})
	s := serve(t, func(ctx *tine.RequestCtx) {
		ctx.SwapFlushHook(func(ctx *tine.RequestCtx) error {
			ctx.Response.Header.Set("Hook", "saw "+string(ctx.Response.Header.ContentEncoding())+".")
			return nil
		})
		if string(ctx.Path()) == "/before" {
			_ = ctx.Flush() // likewise
		}
		inner(ctx)
		_ = ctx.Flush() // likewise
	})
	s.get("/", acceptGzip).has(200, "Content-Encoding: gzip", "Content-Length: ", "Hook: saw gzip.").reads(text + text)
	s.get("/before", acceptGzip).has(200, "Content-Encoding: ").reads(text + text)
}

func TestStreamsCanBeRead(t *testing.T) {
	file := must(os.Create(t.TempDir() + "/file"))
	must(file.WriteString("before" + text))
	must(file.Seek(int64(len("before")), io.SeekStart))
	for name, handler := range map[string]tine.RequestHandler{
		"file":  func(ctx *tine.RequestCtx) { ctx.SetBodyStream(file, -1) },
		"sized": func(ctx *tine.RequestCtx) { ctx.SetBodyStream(strings.NewReader(text+"beyond"), len(text)) },
		"eager": func(ctx *tine.RequestCtx) { ctx.SetBodyStream(iotest.DataErrReader(strings.NewReader(text)), -1) },
		"writer": func(ctx *tine.RequestCtx) {
			ctx.SetBodyStreamWriter(func(w *bufio.Writer) { must(w.WriteString(text)) })
		},
	} {
		var ctx tine.RequestCtx
		ctx.Request.Header.Set("Accept-Encoding", "gzip")
		compress.Handler(handler)(&ctx)
		ctx.SetBody(must(io.ReadAll(iotest.OneByteReader(ctx.Response.BodyStream()))))
		if got, err := ctx.Response.BodyGunzip(); err != nil || string(got) != text {
			t.Errorf("%s: %d bytes, %v", name, len(got), err)
		}
	}
}

func TestBrokenBodyDoesNotPassForWhole(t *testing.T) {
	flushing := func(declared int, then func()) tine.RequestHandler {
		return func(ctx *tine.RequestCtx) {
			ctx.Response.Header.SetContentLength(declared)
			writeText(ctx)
			_ = ctx.Flush() // the client sees a failure
			writeText(ctx)
			then()
		}
	}
	for name, handler := range map[string]tine.RequestHandler{
		"short stream": func(ctx *tine.RequestCtx) { ctx.SetBodyStream(strings.NewReader(text), len(text)+1) },
		"failed stream": func(ctx *tine.RequestCtx) {
			ctx.SetBodyStream(io.MultiReader(strings.NewReader(text), iotest.ErrReader(errors.New("failed"))), -1)
		},
		"short flushes": flushing(2*len(text)+1, func() {}),
		"long flushes":  flushing(2*len(text)-1, func() {}),
		"panic":         flushing(-1, func() { panic("failed") }),
	} {
		s := serve(t, compress.Config{MaxStreams: 1}.Handler(handler))
		for range 2 { // the first gives its place back
			if _, err := io.ReadAll(s.get("/", acceptGzip).has(200, "Content-Encoding: gzip").wire); err == nil {
				t.Errorf("%s: the response ended well", name)
			}
		}
	}
}

type closeCounter struct {
	io.Reader
	closes int
}

func (c *closeCounter) Close() error { c.closes++; return nil }

func TestMaxStreams(t *testing.T) {
	source := &closeCounter{Reader: strings.NewReader(text)}
	handler := compress.Config{MaxStreams: 1}.Handler(func(ctx *tine.RequestCtx) { ctx.SetBodyStream(source, -1) })
	start := func() (_ *tine.Response, compressed bool) {
		ctx := new(tine.RequestCtx)
		ctx.Request.Header.Set("Accept-Encoding", "gzip")
		handler(ctx)
		return &ctx.Response, ctx.Response.Header.ContentEncoding() != nil
	}
	first, compressed := start()
	if _, also := start(); !compressed || also {
		t.Fatalf("compressed the first: %v, the second: %v", compressed, also)
	}
	first.Reset()
	if _, compressed := start(); !compressed || source.closes != 1 {
		t.Fatalf("after a reset, compressed: %v, with %d closes", compressed, source.closes)
	}
	// That one was dropped unclosed, as after a timeout.
	for range 1000 {
		runtime.GC()
		if _, compressed := start(); compressed {
			return
		}
	}
	t.Error("a dropped stream kept its place")
}

func TestTimedOutHandlerKeepsItsCtx(t *testing.T) {
	late := make(chan struct{})
	s := serve(t, compress.Handler(func(ctx *tine.RequestCtx) {
		ctx.TimeoutErrorWithCode("late", tine.StatusRequestTimeout)
		go func() {
			defer close(late)
			writeText(ctx)
			if ctx.Flush() == nil {
				t.Error("a late Flush succeeded")
			}
		}()
	}))
	s.get("/", acceptGzip).has(408, "Content-Encoding: ").reads("late")
	<-late
}
