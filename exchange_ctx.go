package tine

import (
	"sync/atomic"
	"time"

	"github.com/tinehttp/tine/internal/limit"
	"github.com/tinehttp/tine/internal/msgops"
	"github.com/tinehttp/tine/internal/poison"
	"github.com/tinehttp/tine/internal/quirks"
	"github.com/tinehttp/tine/internal/stats"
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
func (p *reusePolicy) count(now limit.Instant) {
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
func (e *exchange) beginCtx() *RequestCtx {
	req, server := e.request, e.service.server
	isBusy := server.reuse.mode.Load() == reuseAlways
	// Reading the clock is dear, so a busy server does without until the time is asked for.
	exact := !isBusy || stats.Shown || server.timed.Load()
	if exact {
		e.response.began = e.service.clock.Now()
	} else {
		e.response.began = e.service.clock.Coarse()
	}
	if e.ctx == nil {
		e.adoptCtx(new(RequestCtx))
	} else if !isBusy && e.ctx.life.reused.Load() {
		e.replaceCtx()
	}
	for {
		ctx := e.ctx
		if e.memory != req.Memory {
			e.memory = req.Memory
			msgops.SetReservation(&ctx.Request, &ctx.Response, e.memory)
		}
		ctx.served = req.Conn
		ctx.requestNum = req.Number
		ctx.began = e.response.began
		ctx.beganExactly = exact
		if ctx.life.begin() {
			return ctx
		}
		e.replaceCtx()
	}
}

// adoptCtx sets what stays the same for all the requests of a RequestCtx.
func (e *exchange) adoptCtx(ctx *RequestCtx) {
	svc := e.service
	e.ctx = ctx
	ctx.exchange = e
	ctx.service = svc
	ctx.logger = svc.logger
	ctx.life.service.Store(svc)
	msgops.SetReservation(&ctx.Request, &ctx.Response, e.memory)
	if quirks.Enabled {
		msgops.SetNative(&ctx.Response, svc.native)
	}
}

// disownCtx leaves the RequestCtx to whoever may still hold it, and returns it.
func (e *exchange) disownCtx() *RequestCtx {
	ctx := e.ctx
	e.ctx = nil
	ctx.exchange = nil
	msgops.SetReservation(&ctx.Request, &ctx.Response, nil) // that serves other requests
	return ctx
}

// replaceCtx leaves a RequestCtx that has been reset to whoever holds it as a context,
// and goes on with its buffers.
func (e *exchange) replaceCtx() {
	old, ctx := e.disownCtx(), new(RequestCtx)
	old.served = nil // its memory may serve another connection
	msgops.MoveRequestBuffers(&ctx.Request, &old.Request)
	msgops.MoveResponseBuffers(&ctx.Response, &old.Response)
	e.adoptCtx(ctx)
}

// recycleCtx readies the exchange for its next request. kept is from lifetime.end.
func (e *exchange) recycleCtx(kept bool) {
	if kept || poison.Enabled {
		e.retireCtx()
		return
	}
	ctx, policy := e.ctx, &e.service.server.reuse
	ctx.handlerState = handlerState{}
	if hasUserValues := msgops.ResetPair(&ctx.Request, &ctx.Response); hasUserValues {
		policy.stop()
	}
	switch policy.mode.Load() {
	case reuseAlways:
		if reused := &ctx.life.reused; !reused.Load() {
			reused.Store(true)
		}
	case reuseNotYet:
		policy.count(e.response.began)
		e.replaceCtx()
	case reuseNever:
		e.replaceCtx()
	}
}

// closeAndRecycleCtx is recycleCtx for a request whose streams or user values may have to be closed.
func (e *exchange) closeAndRecycleCtx(kept bool) {
	err := e.protect(func() error {
		e.recycleCtx(kept)
		return nil
	})
	if err != nil {
		e.disownCtx()
	}
}

// retireCtx ends the request of a RequestCtx that goroutines may go on using as a context.
func (e *exchange) retireCtx() {
	e.request.Conn.Keep()
	ctx := e.disownCtx()
	if msgops.HasUserValues(&ctx.Request) {
		e.service.server.reuse.stop()
	}
	_ = e.protect(func() error { // a panic is logged
		ctx.retire()
		return nil
	})
}

// abandonCtx ends a request whose handler has timed out. All of the RequestCtx still belongs
// to that, and its memory counts until it has been collected.
func (e *exchange) abandonCtx() {
	e.ctx.life.end()
	e.stopBody()
	limit.Abandon(e.memory, e.ctx)
}
