package tine

import (
	"context"
	"time"

	"github.com/tinehttp/tine/internal/msgops"
)

// Context returns a context that is cancelled when the client goes away or the
// response has ended, and that carries the user values. It is never reused, so it is
// the one to give to libraries and goroutines. It shows the values as they change, and
// after the request as they were at its end. Any goroutine may call Context while the
// handler runs.
//
// A client that only shuts its sending side looks as if it had gone. It still
// gets the response.
func (ctx *RequestCtx) Context() context.Context { return ctx.context(false) }

func (ctx *RequestCtx) context(keep bool) context.Context {
	l := &ctx.life
	l.mu.Lock()
	defer l.mu.Unlock()
	ended := l.use()
	l.kept = l.kept || keep
	if l.context != nil {
		return l.context
	}
	c := new(requestContext)
	c.Context, c.cancel = context.WithCancelCause(context.Background())
	c.request.Store(&ctx.Request)
	l.context = c
	switch {
	case ended || l.cause != nil:
		c.cancel(l.cause)
	case !l.unwatched && ctx.connection != nil:
		l.watched = ctx.connection
		l.watched.watchHangup(func() { c.cancel(nil) })
	}
	return c
}

// Draining returns a channel that is closed when the server begins to shut down or
// its worker is being replaced: the time for an endless stream to end, so that its
// client reconnects. It may be kept. Without a server it is nil.
func (ctx *RequestCtx) Draining() <-chan struct{} {
	if ctx.connection == nil {
		return nil
	}
	return ctx.connection.service.begun.Done()
}

// dialectContext returns Dialect.Context, or nil. Any goroutine may call it.
func (ctx *RequestCtx) dialectContext() context.Context {
	if svc := ctx.life.service.Load(); svc != nil {
		return svc.dialect.Context
	}
	return nil
}

// Done makes RequestCtx a context.Context that ends when Context does. Libraries
// keep their contexts, so a RequestCtx whose Done has been called is not reused,
// which costs more than passing Context.
func (ctx *RequestCtx) Done() <-chan struct{} {
	if other := ctx.dialectContext(); other != nil {
		ctx.life.keep()
		return other.Done()
	}
	return ctx.context(true).Done()
}

// Err returns context.Canceled once Done is closed, and nil before.
func (ctx *RequestCtx) Err() error {
	if other := ctx.dialectContext(); other != nil {
		return other.Err()
	}
	return ctx.Context().Err()
}

// Deadline reports that there is none.
func (ctx *RequestCtx) Deadline() (deadline time.Time, ok bool) { return time.Time{}, false }

// Value returns the user value under key, or nil. Any goroutine may call it, also after
// the request, and it never returns another request's value.
//
// For that, a Server stops reusing RequestCtxs at its first user value. If that comes
// only after the Server has been busy, the requests that are in progress just then may
// have a reused one. In those Value returns nil and logs why; Context has the values.
func (ctx *RequestCtx) Value(key any) any {
	// Package context asks for a key of its own, to attach a child without a goroutine.
	if own := ctx.cancelContext(); own != nil {
		if value := own.Value(key); value != nil {
			return value
		}
	}
	value := msgops.LoadUserValue(&ctx.Request, key)
	if value == nil || !ctx.life.reused.Load() { // in this order, since ctx may be reused in between
		return value
	}
	ctx.life.service.Load().complain("tine: ctx.Value hides the server's first user values, " +
		"because an earlier request may still hold this ctx; ctx.Context() shows them")
	return nil
}

// cancelContext returns the context behind Done, which has no user values, or nil.
func (ctx *RequestCtx) cancelContext() context.Context {
	if other := ctx.dialectContext(); other != nil {
		return other
	}
	l := &ctx.life
	if l.state.Load()&lifeUsed == 0 {
		return nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.context == nil {
		return nil
	}
	return l.context.Context
}
