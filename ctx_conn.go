package tine

import (
	"crypto/tls"
	"net"
	"time"

	"github.com/tinehttp/tine/internal/stream"
	"github.com/tinehttp/tine/internal/transport"
)

// Conn returns the connection, or nil if there is none. It is the same value for
// all its requests, and may be kept and closed. Writing to it goes past the
// server, and reading from it breaks the next request; Hijack is the safe way.
// Over HTTP/2 other requests share it, and either breaks them all.
func (ctx *RequestCtx) Conn() net.Conn {
	if ctx.exchange != nil {
		ctx.stream().LendConn()
		ctx.exchange.response.connLentTo.Store(ctx.ID())
	}
	return ctx.netConn()
}

// stream is for a ctx that has an exchange.
func (ctx *RequestCtx) stream() stream.Stream { return ctx.exchange.request.Stream }

func (ctx *RequestCtx) netConn() net.Conn {
	if ctx.conn == nil && ctx.served != nil {
		return ctx.served.Net
	}
	return ctx.conn
}

// ConnID returns a number that no other connection of this Server has. It is zero
// without a server.
func (ctx *RequestCtx) ConnID() uint64 {
	if ctx.served == nil {
		return ctx.given.id
	}
	return ctx.served.ID
}

// ConnRequestNum returns the place of this request on its connection, from 1.
func (ctx *RequestCtx) ConnRequestNum() uint64 { return ctx.requestNum }

// ConnTime returns when the connection was accepted, to within 10 ms.
func (ctx *RequestCtx) ConnTime() time.Time {
	if ctx.served == nil {
		return ctx.given.opened
	}
	return ctx.service.clock.Wall(ctx.served.Opened)
}

// RemoteAddr returns the client's address, which may be kept but not changed. It
// is 0.0.0.0:0 if unknown. Behind a proxy, see Server.TrustedProxies.
func (ctx *RequestCtx) RemoteAddr() net.Addr {
	switch {
	case ctx.remoteAddr != nil:
		return ctx.remoteAddr
	case ctx.served != nil:
		return orUnknown(ctx.served.RemoteAddr())
	case ctx.conn != nil:
		return orUnknown(ctx.conn.RemoteAddr())
	}
	return orUnknown(nil)
}

// SetRemoteAddr replaces RemoteAddr for this request. Nil restores the connection's.
func (ctx *RequestCtx) SetRemoteAddr(addr net.Addr) { ctx.remoteAddr = addr }

// LocalAddr returns the address that the client connected to, which may be kept
// but not changed. It is 0.0.0.0:0 if unknown.
func (ctx *RequestCtx) LocalAddr() net.Addr {
	conn := ctx.netConn()
	if conn == nil {
		return orUnknown(nil)
	}
	return orUnknown(conn.LocalAddr())
}

// RemoteIP returns the IP of RemoteAddr, or 0.0.0.0 if it has none.
func (ctx *RequestCtx) RemoteIP() net.IP { return ipOf(ctx.RemoteAddr()) }

// LocalIP returns the IP of LocalAddr, or 0.0.0.0 if it has none.
func (ctx *RequestCtx) LocalIP() net.IP { return ipOf(ctx.LocalAddr()) }

func orUnknown(addr net.Addr) net.Addr {
	if addr == nil {
		return &net.TCPAddr{IP: net.IPv4zero}
	}
	return addr
}

func ipOf(addr net.Addr) net.IP {
	if tcp, ok := addr.(*net.TCPAddr); ok && tcp.IP != nil {
		return tcp.IP
	}
	return net.IPv4zero
}

// IsTLS reports whether the request came over TLS.
func (ctx *RequestCtx) IsTLS() bool { return transport.IsTLS(ctx.netConn()) }

// TLSConnectionState returns a copy of the connection's state, or nil without TLS.
func (ctx *RequestCtx) TLSConnectionState() *tls.ConnectionState {
	state, ok := transport.TLSState(ctx.netConn())
	if !ok {
		return nil
	}
	return &state
}

// SetReadDeadline bounds the reading of this request's streamed body, in place of
// StallTimeout and MinTransferRate. The zero time means no bound.
func (ctx *RequestCtx) SetReadDeadline(deadline time.Time) error {
	switch {
	case ctx.exchange != nil:
		return ctx.stream().SetReadDeadline(deadline)
	case ctx.netConn() != nil:
		return ctx.netConn().SetReadDeadline(deadline)
	}
	return ErrNilConnection
}

// SetWriteDeadline bounds the sending of this response, in place of StallTimeout
// and MinTransferRate. The zero time means no bound. The responses to earlier pipelined
// requests are sent first, which can block.
func (ctx *RequestCtx) SetWriteDeadline(deadline time.Time) error {
	switch {
	case ctx.exchange != nil:
		ctx.exchange.response.deadlineOf.Store(ctx.ID())
		return ctx.stream().SetWriteDeadline(deadline)
	case ctx.netConn() != nil:
		return ctx.netConn().SetWriteDeadline(deadline)
	}
	return ErrNilConnection
}
