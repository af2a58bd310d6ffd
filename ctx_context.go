package tine

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"
	"time"
)

// A lifetime is the context of one request. It is made on first use, so a handler
// that wants none pays for none.
type lifetime struct {
	used      atomic.Bool // until then, end needs no lock
	mu        sync.Mutex
	context   context.Context
	cancel    context.CancelFunc
	watched   *connection
	unwatched bool // the connection is no longer the server's to watch
	kept      bool // the RequestCtx itself is in use as a context
	ended     bool // and its request is over
}

// Context returns a context that is cancelled when the client goes away or the
// response has ended. It is never reused, so it is the one to give to libraries
// and goroutines. Any goroutine may call Context while the handler runs.
//
// A client that only shuts its sending side looks as if it had gone. It still
// gets the response.
func (ctx *RequestCtx) Context() context.Context { return ctx.context(false) }

func (ctx *RequestCtx) context(keep bool) context.Context {
	l := &ctx.life
	l.used.Store(true)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.kept = l.kept || keep
	if l.context != nil {
		return l.context
	}
	l.context, l.cancel = context.WithCancel(context.Background())
	if l.ended {
		l.cancel()
	} else if !l.unwatched && ctx.connection != nil {
		l.watched = ctx.connection
		l.watched.watchHangup(l.cancel)
	}
	return l.context
}

// Draining returns a channel that is closed when the server begins to shut down or
// its worker is being replaced: the time for an endless stream to end, so that its
// client reconnects. It may be kept. Without a server it is nil.
func (ctx *RequestCtx) Draining() <-chan struct{} {
	if ctx.connection == nil {
		return nil
	}
	return ctx.connection.service.drainBegun
}

// keep rules out reuse of the RequestCtx.
func (l *lifetime) keep() {
	l.used.Store(true)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.kept = true
}

// unwatch lets the context outlive the server's hold on the connection.
func (l *lifetime) unwatch() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.unwatched = true
	l.stopWatching()
}

func (l *lifetime) stopWatching() {
	if l.watched != nil {
		l.watched.watchHangup(nil)
		l.watched = nil
	}
}

// end cancels the context, and reports whether the RequestCtx is still in use.
func (l *lifetime) end() (kept bool) {
	if !l.used.Load() {
		return false
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.used.Store(l.kept)
	l.ended = l.kept
	if l.context != nil {
		l.stopWatching()
		l.cancel()
		if !l.kept {
			l.context, l.cancel = nil, nil
		}
	}
	return l.kept
}

// Done makes RequestCtx a context.Context that ends when Context does. Libraries
// keep their contexts, so a RequestCtx whose Done has been called is not reused,
// which costs more than passing Context.
func (ctx *RequestCtx) Done() <-chan struct{} {
	if other := ctx.dialect().Context; other != nil {
		ctx.life.keep()
		return other.Done()
	}
	return ctx.context(true).Done()
}

// Err returns context.Canceled once Done is closed, and nil before.
func (ctx *RequestCtx) Err() error {
	if other := ctx.dialect().Context; other != nil {
		return other.Err()
	}
	return ctx.Context().Err()
}

// Deadline reports that there is none.
func (ctx *RequestCtx) Deadline() (deadline time.Time, ok bool) { return time.Time{}, false }

// Value returns the user value under key, or nil.
func (ctx *RequestCtx) Value(key any) any {
	// Package context asks for a key of its own, to attach a child without a goroutine.
	ctx.life.mu.Lock()
	own := cmp.Or(ctx.dialect().Context, ctx.life.context)
	ctx.life.mu.Unlock()
	if own != nil {
		if value := own.Value(key); value != nil {
			return value
		}
	}
	return ctx.UserValue(key)
}
