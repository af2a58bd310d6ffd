package tine

import (
	"sync/atomic"
	"time"

	"github.com/tinehttp/tine/internal/msgops"
	"github.com/tinehttp/tine/internal/poison"
	"github.com/tinehttp/tine/internal/quirks"
)

// busyRate is the number of requests in a second from which reuse is worth it.
const busyRate = 50

// A reusePolicy decides whether a Server reuses its RequestCtxs, or only their buffers.
//
// A RequestCtx is a context, and context.WithoutCancel keeps it without a call that the
// server could notice. So one that has served a request must never show a later one's
// user values, and a Server that sees a user value stops reusing them for good. It
// starts only once it is busy, by when nearly every program that sets values has done so.
type reusePolicy struct {
	mode atomic.Uint32

	// While the mode is reuseNotYet.
	second   atomic.Int64
	requests atomic.Int64 // within that second
}

const (
	reuseNotYet = iota
	reuseAlways
	reuseNever
)

// count notes a request that ends at now, and starts reuse if the server is busy.
func (p *reusePolicy) count(now instant) {
	if second := int64(now / time.Second); p.second.Swap(second) != second {
		p.requests.Store(0)
	}
	if p.requests.Add(1) >= busyRate {
		p.mode.CompareAndSwap(reuseNotYet, reuseAlways)
	}
}

func (p *reusePolicy) stop() {
	if p.mode.Load() != reuseNever {
		p.mode.Store(reuseNever)
	}
}

// stopReuse comes with each user value, so that other requests need not wait for the
// end of this one.
func (ctx *RequestCtx) stopReuse() {
	if svc := ctx.life.service.Load(); svc != nil {
		svc.server.reuse.stop()
	}
}

// beginCtx gives the request a RequestCtx.
func (s *session) beginCtx() {
	svc := s.service
	if s.ctx == nil || s.ctx.timeoutResponse.Load() != nil {
		s.ctx = new(RequestCtx)
	} else if s.ctx.life.reused.Load() && svc.server.reuse.mode.Load() == reuseNever {
		s.replaceCtx()
	}
	for {
		ctx := s.ctx
		ctx.session, ctx.connection, ctx.conn, ctx.logger = s, s.connection, s.conn, svc.logger
		ctx.requestNum, ctx.began, ctx.time = s.requests, s.arrived, time.Time{}
		if quirks.Enabled {
			msgops.SetNative(&ctx.Response, svc.server.Dialect == nil)
		}
		if ctx.life.service.Load() != svc {
			ctx.life.service.Store(svc)
		}
		if ctx.life.begin() {
			return
		}
		s.replaceCtx()
	}
}

// replaceCtx leaves a RequestCtx that has been reset to whoever holds it as a context,
// and goes on with its buffers.
func (s *session) replaceCtx() {
	old, ctx := s.ctx, new(RequestCtx)
	msgops.MoveRequestBuffers(&ctx.Request, &old.Request)
	msgops.MoveResponseBuffers(&ctx.Response, &old.Response)
	old.session, old.connection, old.conn = nil, nil, nil // they serve other requests
	s.ctx = ctx
}

// recycleCtx readies the session for its next request, after lifetime.end has reported kept.
func (s *session) recycleCtx(kept bool) {
	if s.ctx.timeoutResponse.Load() != nil {
		s.abandoned, s.ending = true, max(s.ending, lingerBriefly)
		return // all of it still belongs to the late handler
	}
	policy := &s.service.server.reuse
	if msgops.HasUserValues(&s.ctx.Request) {
		policy.stop()
	}
	switch {
	case kept, poison.Enabled:
		s.escaped = true
		_ = s.protect(func(s *session) error { s.ctx.retire(); return nil }) // a panic is logged
		s.ctx = nil
		return
	case s.reply.closesNothing:
		s.ctx.reset()
	case s.protect(func(s *session) error { s.ctx.reset(); return nil }) != nil:
		s.ctx = nil
		return
	}
	switch policy.mode.Load() {
	case reuseAlways:
		if reused := &s.ctx.life.reused; !reused.Load() {
			reused.Store(true)
		}
	case reuseNotYet:
		policy.count(s.arrived)
		s.replaceCtx()
	case reuseNever:
		s.replaceCtx()
	}
}
