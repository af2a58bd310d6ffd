package tine

import (
	"crypto/tls"
	"errors"
	"net"
	"time"
)

// ErrNilConnection is returned by methods that need the server's connection, on a
// RequestCtx that has none.
var ErrNilConnection = errors.New("tine: the request has no connection")

// Conn returns the connection, or nil if there is none. It is the same value for
// all its requests, and may be kept and closed. Writing to it goes past the
// server, and reading from it breaks the next request; Hijack is the safe way.
// Over HTTP/2 other requests share it, and either breaks them all.
func (ctx *RequestCtx) Conn() net.Conn {
	if s := ctx.session; s != nil && s.stream == nil {
		// Direct writes follow the earlier responses, and meet no stale deadline.
		s.out.mu.Lock()
		defer s.out.mu.Unlock()
		_ = s.out.flush() // the caller's write fails too
		s.out.armed = 0
		s.forgetReadDeadline()
		ctx.connLent = ctx.connLent || s.out.extend(time.Time{})
	}
	return ctx.conn
}

// ConnID returns a number that no other connection of this Server has. It is zero
// without a server.
func (ctx *RequestCtx) ConnID() uint64 {
	if ctx.connection == nil {
		return 0
	}
	return ctx.connection.id
}

// ConnRequestNum returns the place of this request on its connection, from 1.
func (ctx *RequestCtx) ConnRequestNum() uint64 { return ctx.requestNum }

// ConnTime returns when the connection was accepted, to within 10 ms.
func (ctx *RequestCtx) ConnTime() time.Time {
	if ctx.connection == nil {
		return ctx.time
	}
	return ctx.connection.service.clock.wall(ctx.connection.opened)
}

// RemoteAddr returns the client's address, which may be kept but not changed. It
// is 0.0.0.0:0 if unknown. Behind a proxy, see Server.TrustedProxies.
func (ctx *RequestCtx) RemoteAddr() net.Addr {
	switch {
	case ctx.remoteAddr != nil:
		return ctx.remoteAddr
	case ctx.connection != nil:
		return orUnknown(ctx.connection.remoteAddr())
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
	if ctx.conn == nil {
		return orUnknown(nil)
	}
	return orUnknown(ctx.conn.LocalAddr())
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
func (ctx *RequestCtx) IsTLS() bool {
	_, secure := ctx.tlsConn()
	return secure
}

func (ctx *RequestCtx) tlsConn() (tlsConn, bool) {
	conn := ctx.conn
	if hijacked, ok := conn.(*hijackedConn); ok {
		conn = hijacked.Conn
	}
	secure, ok := conn.(tlsConn)
	return secure, ok
}

// TLSConnectionState returns a copy of the connection's state, or nil without TLS.
func (ctx *RequestCtx) TLSConnectionState() *tls.ConnectionState {
	secure, ok := ctx.tlsConn()
	if !ok {
		return nil
	}
	state := secure.ConnectionState()
	return &state
}

// SetReadDeadline bounds the reading of this request's streamed body, in place of
// StallTimeout and MinTransferRate. The zero time means no bound.
func (ctx *RequestCtx) SetReadDeadline(deadline time.Time) error {
	switch {
	case ctx.session != nil:
		return ctx.session.setReadDeadline(deadline)
	case ctx.conn != nil:
		return ctx.conn.SetReadDeadline(deadline)
	}
	return ErrNilConnection
}

func (s *session) setReadDeadline(deadline time.Time) error {
	s.body.arming.Lock()
	defer s.body.arming.Unlock()
	s.body.pace.override.Store(&deadline)
	if s.stream != nil {
		s.stream.SetReadDeadline(deadline)
		return nil
	}
	s.forgetReadDeadline()
	return s.conn.SetReadDeadline(deadline)
}

// SetWriteDeadline bounds the sending of this response, in place of StallTimeout
// and MinTransferRate. The zero time means no bound. The responses to earlier pipelined
// requests are sent first, which can block.
func (ctx *RequestCtx) SetWriteDeadline(deadline time.Time) error {
	if ctx.conn == nil {
		return ErrNilConnection
	}
	if s := ctx.session; s != nil {
		s.lockAndSendEarlier()
		s.out.arming.Lock()
		defer s.out.arming.Unlock()
		s.out.pace.override.Store(&deadline)
		if s.stream != nil {
			s.stream.SetWriteDeadline(deadline)
			return nil
		}
	}
	return ctx.conn.SetWriteDeadline(deadline)
}
