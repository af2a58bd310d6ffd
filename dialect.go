package tine

import (
	"context"
	"net"
	"time"

	"github.com/tinehttp/tine/internal/msgops"
)

// Dialect is for a package that offers another server's API on tine, as compat
// does. It holds those differences that no wrapper of a handler can bring about.
// A program that is written for tine needs none.
//
// Under any Dialect, a response stream of unknown length is exempt from
// StallTimeout and MinTransferRate, TLS offers just the protocols of NextProtos,
// and a Shutdown whose context ends leaves the remaining connections to go on draining.
type Dialect struct {
	// Context, if set, is what a RequestCtx stands for when it is used as a
	// context, in place of RequestCtx.Context.
	Context context.Context

	// FormValue and SendFile, if set, replace the RequestCtx methods of these names.
	FormValue func(ctx *RequestCtx, key string) []byte
	SendFile  func(ctx *RequestCtx, path string)

	// WriteTimeout, if positive, bounds the sending of a response from the return
	// of its handler, unless that has set a deadline.
	WriteTimeout time.Duration

	// OmitDate sends no Date header but a handler's own.
	OmitDate bool

	// ChunksWin reads a request with both Transfer-Encoding and Content-Length by its
	// chunks and then closes the connection, in place of a 400. RFC 9112 allows either.
	// Its Content-Length field stays, so remove it in Admit.
	ChunksWin bool

	// PlainConnect answers CONNECT like any other method, unless the handler hijacks.
	PlainConnect bool

	// Lenient serves an https URL without TLS, and lets an HTTP/1.0 request switch
	// protocols. RFC 9110 forbids both. It also serves a path in which decoding makes a
	// dot segment, and resolves that.
	Lenient bool

	// RefuseSilence sends a 408 before it closes a plain connection whose first request
	// has not begun in time.
	RefuseSilence bool

	// KeepHijacked leaves a connection open when its HijackHandler returns.
	KeepHijacked bool

	// WrapHijacked, if set, returns what a handler gets in place of hijacked, just after
	// ConnState has been told StateHijacked for served.
	WrapHijacked func(served, hijacked net.Conn) net.Conn
}

// hasQuirks reports whether ctx behaves as fasthttp's does. In a program that imports
// compat that is so, but for the requests of a Server without a Dialect.
func (ctx *RequestCtx) hasQuirks() bool { return msgops.HasQuirks(&ctx.Response) }

// applyDialect resolves d into settings and functions, so that no request has to ask for it.
func (s *settings) applyDialect(d *Dialect) {
	s.native = false
	s.context = d.Context
	s.formValue = d.FormValue
	s.sendFile = d.SendFile
	s.wrapHijacked = d.WrapHijacked
	s.omitDate = d.OmitDate
	s.chunksWin = d.ChunksWin
	s.plainConnect = d.PlainConnect
	s.lenient = d.Lenient
	s.refuseSilence = d.RefuseSilence
	s.keepHijacked = d.KeepHijacked
	s.handler = withWriteTimeout(s.handler, d.WriteTimeout)
}

// withWriteTimeout gives a response the dialect's deadline, unless its handler has set one.
// A deadline cannot fail but on a closed connection, where the write does too.
func withWriteTimeout(handler RequestHandler, timeout time.Duration) RequestHandler {
	return func(ctx *RequestCtx) {
		handler(ctx)
		resp := &ctx.Response
		switch {
		case ctx.timeoutResponse.Load() != nil, ctx.detached, ctx.exchange == nil:
		case ctx.exchange.response.deadlineOf.Load() == ctx.ID():
		case timeout > 0:
			_ = ctx.stream().SetWriteDeadline(time.Now().Add(timeout))
		case resp.IsBodyStream() && resp.Header.ContentLength() < 0:
			_ = ctx.stream().SetWriteDeadline(time.Time{})
		}
	}
}
