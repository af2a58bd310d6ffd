package nethttp

import (
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"net/netip"
	"time"
)

// A pipeEnd has a net.Pipe for each direction, so that one can end before the other.
type pipeEnd struct {
	net.Conn // for writing
	in       net.Conn
}

func newPipe() (near, far pipeEnd) {
	near.Conn, far.in = net.Pipe()
	far.Conn, near.in = net.Pipe()
	return near, far
}

func (e pipeEnd) Read(p []byte) (int, error) { return e.in.Read(p) }

func (e pipeEnd) Close() error { return errors.Join(e.in.Close(), e.Conn.Close()) }

func (e pipeEnd) closeWrite() { e.Conn.Close() }

func (e pipeEnd) SetReadDeadline(t time.Time) error { return e.in.SetReadDeadline(t) }

func (e pipeEnd) SetDeadline(t time.Time) error {
	return errors.Join(e.SetReadDeadline(t), e.SetWriteDeadline(t))
}

// An innerConn shows the tine server the addresses of the real connection.
type innerConn struct {
	pipeEnd
	r *http.Request
}

// A secureInnerConn shows it the TLS state too.
type secureInnerConn struct{ innerConn }

func newInnerConn(conn pipeEnd, r *http.Request) net.Conn {
	if r.TLS != nil {
		return &secureInnerConn{innerConn{conn, r}}
	}
	return &innerConn{conn, r}
}

func (c *innerConn) origin() *http.Request { return c.r }

func (c *innerConn) LocalAddr() net.Addr {
	addr, _ := c.r.Context().Value(http.LocalAddrContextKey).(net.Addr)
	return addr
}

func (c *innerConn) RemoteAddr() net.Addr {
	if addr, err := netip.ParseAddrPort(c.r.RemoteAddr); err == nil {
		return net.TCPAddrFromAddrPort(addr)
	}
	if ip, err := netip.ParseAddr(c.r.RemoteAddr); err == nil { // as middleware for proxies leaves it
		return net.TCPAddrFromAddrPort(netip.AddrPortFrom(ip, 0))
	}
	return nil
}

func (c *secureInnerConn) Handshake() error { return nil }

func (c *secureInnerConn) ConnectionState() tls.ConnectionState {
	state := *c.r.TLS
	if state.NegotiatedProtocol == "h2" { // which this connection does not speak
		state.NegotiatedProtocol = "http/1.1"
	}
	return state
}
