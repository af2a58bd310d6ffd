package fasthttpadaptor

import (
	"bytes"
	"io"
	"net/http"
	"sync"

	"github.com/valyala/fasthttp"
)

// A servedBody is the body of an adapted request. It may be read after the adapting
// handler has returned, and never shows the bytes of another request.
type servedBody struct {
	stream io.Reader // or else rest is the body

	mu   sync.Mutex
	rest []byte // borrowed until release
}

// lendBody gives r the body of ctx. A stream that fits into memory is read first, so that
// the handlers after adapted middleware still find the body.
func lendBody(ctx *fasthttp.RequestCtx, r *http.Request) *servedBody {
	req, b := &ctx.Request, new(servedBody)
	if fromClient, ok := req.BodyStream().(interface{ Fits() bool }); !ok || fromClient.Fits() {
		b.rest = req.Body()
	}
	b.stream = req.BodyStream() // also one that has failed, and keeps its error
	r.Body = b
	r.ContentLength = int64(len(b.rest))
	if b.stream != nil {
		r.ContentLength = int64(max(req.Header.ContentLength(), -1))
	} else if len(b.rest) == 0 {
		r.Body = http.NoBody
	}
	return b
}

func (b *servedBody) Read(p []byte) (int, error) {
	if b.stream != nil {
		return b.stream.Read(p)
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.rest) == 0 {
		return 0, io.EOF
	}
	n := copy(p, b.rest)
	b.rest = b.rest[n:]
	return n, nil
}

// Close leaves the body to the handlers that come later.
func (b *servedBody) Close() error { return nil }

// release copies what is unread, since the server reuses its memory.
func (b *servedBody) release() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.rest = bytes.Clone(b.rest)
}
