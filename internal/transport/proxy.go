package transport

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"

	"github.com/tinehttp/tine/internal/buffers"
	"github.com/tinehttp/tine/internal/proxied"
)

var errHeaderUnderTLS = errors.New("a PROXY header comes before TLS: pass a plain listener to ServeTLS")

// A proxyHeader lives in a wrapper beneath TLS, so other connections pay nothing for it. It
// has been read, and its addresses no longer change, before any user's code sees the connection.
type proxyHeader struct {
	proxied.Parser
	early []byte // what came with it; at most readSize
}

// receive reads until the header is whole, or read has nothing.
func (h *proxyHeader) receive(read func([]byte) (int, error)) error {
	in := buffers.Get(readSize)[:readSize]
	defer buffers.Put(in)
	for !h.Done() {
		n, err := read(in)
		if n == 0 {
			return err
		}
		rest, err := h.Feed(in[:n])
		if err != nil {
			return err
		}
		if len(rest) > 0 {
			h.early = bytes.Clone(rest)
		}
	}
	return nil
}

func (h *proxyHeader) takeEarly(dst []byte) int {
	n := copy(dst, h.early)
	h.early = h.early[n:]
	if len(h.early) == 0 {
		h.early = nil
	}
	return n
}

// acceptProxyHeader follows a header that is whole.
func (c *Conn) acceptProxyHeader(h *proxyHeader) {
	c.Proxied = true
	c.Anonymous = !h.Source.IsValid()
	c.RemoteAddr() // other goroutines can read only the copy that this keeps
}

// refuseProxyHeader ends a connection that has had no header, and of which OnState has not
// heard. A bad header is logged, since it comes from the operator's own proxy.
func (c *Conn) refuseProxyHeader(cause error) error {
	if errors.Is(cause, proxied.ErrNoHeader) || errors.Is(cause, proxied.ErrBadHeader) || errors.Is(cause, errHeaderUnderTLS) {
		c.BeginBlocking()
		c.group.config.Warn("tine: refused %v, one of TrustedProxies: %v", raw(c.Net).RemoteAddr(), cause)
	}
	raw(c.Net).Close()
	c.group.config.Stats.Closed()
	if cause == nil || errors.Is(cause, io.EOF) {
		return nil
	}
	return fmt.Errorf("tine: read the PROXY header: %w", cause)
}

func (g *Group) sendsProxyHeader(conn net.Conn) bool {
	return g.config.ProxyPeers != nil && g.config.ProxyPeers.Holds(conn.RemoteAddr())
}

func namedOr(named netip.AddrPort, own func() net.Addr) net.Addr {
	if named.IsValid() {
		return net.TCPAddrFromAddrPort(named)
	}
	return own()
}

// A proxiedConn is a connection with a PROXY header, off the loop.
type proxiedConn struct {
	net.Conn
	proxyHeader
}

// expectProxyHeader wraps conn if a header is due.
func (g *Group) expectProxyHeader(conn net.Conn) net.Conn {
	if g.sendsProxyHeader(conn) {
		return &proxiedConn{Conn: conn}
	}
	return conn
}

func (c *proxiedConn) RemoteAddr() net.Addr { return namedOr(c.Source, c.Conn.RemoteAddr) }
func (c *proxiedConn) LocalAddr() net.Addr  { return namedOr(c.Destination, c.Conn.LocalAddr) }

// NetConn returns the connection to the proxy.
func (c *proxiedConn) NetConn() net.Conn { return c.Conn }

func (c *proxiedConn) Read(p []byte) (int, error) {
	if c.early != nil {
		return c.takeEarly(p), nil
	}
	return c.Conn.Read(p)
}

// CloseWrite passes a half-close on.
func (c *proxiedConn) CloseWrite() error { return closeWrite(c.Conn) }

func withoutProxyHeader(conn net.Conn) net.Conn {
	if c, ok := conn.(*proxiedConn); ok {
		return c.Conn
	}
	return conn
}

// receiveProxyHeader reports whether the connection goes on.
func (c *goroutineConn) receiveProxyHeader() bool {
	conn := c.Net
	if c.tls != nil {
		conn = c.tls.Conn
	}
	wrapper, due := conn.(*proxiedConn)
	if !due {
		return true
	}
	if IsTLS(wrapper.Conn) {
		c.cause = c.refuseProxyHeader(errHeaderUnderTLS)
		return false
	}
	grace := DrainGrace
	if c.Secure {
		grace = handshakeGrace
	}
	c.beginWait(grace)
	err := wrapper.receive(func(in []byte) (int, error) { return readSome(wrapper.Conn, in) })
	c.endWait()
	if err != nil {
		c.cause = c.refuseProxyHeader(err)
		return false
	}
	c.acceptProxyHeader(&wrapper.proxyHeader)
	return true
}
