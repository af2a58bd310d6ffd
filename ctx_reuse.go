package tine

import (
	"github.com/tinehttp/tine/internal/poison"
	"github.com/tinehttp/tine/message"
)

// A reusePolicy decides whether a Server reuses its RequestCtxs, or only their buffers.
type reusePolicy struct{} //nolint:unused // Server has no such field yet

// beginCtx gives the request a RequestCtx.
func (s *session) beginCtx() {
	if s.ctx == nil || s.ctx.timeoutResponse.Load() != nil {
		s.ctx = new(RequestCtx)
	}
	for !s.ctx.begin(s) {
		s.replaceCtx()
	}
}

// replaceCtx leaves a RequestCtx that has been reset to whoever holds it as a context,
// and goes on with its buffers.
func (s *session) replaceCtx() {
	old, ctx := s.ctx, new(RequestCtx)
	message.MoveRequestBuffers(&ctx.Request, &old.Request)
	message.MoveResponseBuffers(&ctx.Response, &old.Response)
	old.session, old.connection, old.conn = nil, nil, nil // they serve other requests
	s.ctx = ctx
}

// recycleCtx readies the session for its next request, after lifetime.end has reported kept.
func (s *session) recycleCtx(kept bool) {
	if s.ctx.timeoutResponse.Load() != nil {
		s.abandoned, s.ending = true, max(s.ending, lingerBriefly)
		return // all of it still belongs to the late handler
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
	if message.HasUserValues(&s.ctx.Request) {
		s.replaceCtx()
	}
}
