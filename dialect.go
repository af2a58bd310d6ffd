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

var noDialect Dialect

// dialect is never nil.
func (ctx *RequestCtx) dialect() *Dialect {
	if ctx.connection == nil {
		return &noDialect
	}
	return &ctx.connection.service.dialect
}

// hasQuirks reports whether ctx behaves as fasthttp's does. In a program that imports
// compat that is so, but for the requests of a Server without a Dialect.
func (ctx *RequestCtx) hasQuirks() bool { return msgops.HasQuirks(&ctx.Response) }

func (s *settings) speak(d *Dialect) {
	s.dialect = *d
	handler, timeout := s.handler, d.WriteTimeout
	s.handler = func(ctx *RequestCtx) {
		handler(ctx)
		switch resp := &ctx.Response; {
		case ctx.timeoutResponse.Load() != nil:
		case timeout > 0:
			ctx.session.defaultWriteDeadline(time.Now().Add(timeout))
		case resp.IsBodyStream() && resp.Header.ContentLength() < 0:
			ctx.session.defaultWriteDeadline(time.Time{})
		}
	}
}

// defaultWriteDeadline takes effect with the next write.
func (s *session) defaultWriteDeadline(deadline time.Time) {
	s.out.mu.Lock()
	defer s.out.mu.Unlock()
	s.out.arming.Lock()
	defer s.out.arming.Unlock()
	if s.out.pace.override.Load() == nil {
		s.reply.deadline = deadline
		if s.out.pace.override.Store(&s.reply.deadline); s.stream != nil {
			s.stream.SetWriteDeadline(deadline)
		}
	}
}

// opensTunnel reports whether a 2xx to CONNECT is the end of HTTP on the connection.
func (s *session) opensTunnel() bool {
	return s.stream == nil && (!s.service.dialect.PlainConnect || s.ctx.timeoutResponse.Load() != nil || s.ctx.hijack != nil)
}

// mayHaveTunnelData reports whether what follows the request could be meant for a
// tunnel, and so must not be read as HTTP even if none is opened (RFC 9931).
func (s *session) mayHaveTunnelData() bool {
	return s.request.isConnect && !s.service.dialect.PlainConnect
}

// refusesSilence reports whether a wait that has expired calls for serveInput(0).
func (c *connection) refusesSilence() bool {
	return c.service.dialect.RefuseSilence && c.requests == 0 && !c.secure && !c.service.draining.Load()
}
