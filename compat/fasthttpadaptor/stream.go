package fasthttpadaptor

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync"

	"github.com/tinehttp/tine"

	"github.com/valyala/fasthttp"
)

var errHandlerPanicked = fmt.Errorf("the adapted handler has panicked after a flush: %w", io.ErrUnexpectedEOF)

// A flushedBody is the body stream of a handler that has flushed and goes on writing.
type flushedBody struct {
	written []byte // before the flush
	reader  *io.PipeReader
	writer  *io.PipeWriter
	trailer http.Header // set before writer is closed

	mu  sync.Mutex
	ctx *fasthttp.RequestCtx // nil after Close, which the end of the request calls
}

func newFlushedBody(ctx *fasthttp.RequestCtx, written []byte) *flushedBody {
	b := &flushedBody{ctx: ctx, written: written}
	b.reader, b.writer = io.Pipe()
	return b
}

// Read adds the trailer at the end, since the response is then its caller's and not the handler's.
func (b *flushedBody) Read(p []byte) (int, error) {
	if len(b.written) > 0 {
		n := copy(p, b.written)
		b.written = b.written[n:]
		return n, nil
	}
	n, err := b.reader.Read(p)
	if errors.Is(err, io.EOF) && b.trailer != nil {
		_ = b.useCtx(func(ctx *fasthttp.RequestCtx) error { // after Close nobody wants it
			addTrailer(&ctx.Response.Header, b.trailer)
			return nil
		})
		b.trailer = nil
	}
	return n, err
}

// Close makes the handler's writes fail.
func (b *flushedBody) Close() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.ctx = nil
	return b.reader.Close()
}

func (b *flushedBody) useCtx(use func(*fasthttp.RequestCtx) error) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.ctx == nil {
		return tine.ErrRequestEnded
	}
	return use(b.ctx)
}

func (b *flushedBody) write(p []byte) (int, error) {
	if len(p) == 0 {
		return 0, nil
	}
	return b.writer.Write(p)
}

func (b *flushedBody) finish(trailer http.Header) {
	b.trailer = trailer
	b.writer.Close()
}

// fail cuts the response off, so that the client cannot take it for a whole one.
func (b *flushedBody) fail() { b.writer.CloseWithError(errHandlerPanicked) }
