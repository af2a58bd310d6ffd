package message

import (
	"context"
	"io"

	"github.com/tinehttp/tine/internal/quirks"
)

// Reword gives one of tine's exported errors, or one of its parser's, fasthttp's text for the
// rest of the process. Only an initialisation may call it.
func (FasthttpQuirks) Reword(err error, text string) { quirks.Reword(err, text) }

// AddContextValues has the Value method of each RequestCtx ask lookUp for a key that no user
// value has. Only an initialisation may call it.
func (FasthttpQuirks) AddContextValues(lookUp func(ctx context.Context, key any) any) {
	quirks.ContextValue = lookUp
}

// FollowClient has ctx, which is a *RequestCtx, cancelled from now on also when its client goes
// away or its response ends. No other request gets it. Its handler must not have returned.
func (FasthttpQuirks) FollowClient(ctx context.Context) { quirks.FollowClient(ctx) }

// BoundedStream returns a reader of what write writes. Each of its writes waits until it has
// been read, so nothing is copied.
func (FasthttpQuirks) BoundedStream(write StreamWriter) io.ReadCloser {
	s := &writerStream{write: write}
	s.once.Do(s.start)
	return s
}
