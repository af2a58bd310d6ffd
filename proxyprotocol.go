package tine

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

// A preamble is a connection's PROXY header. It lives in a wrapper beneath TLS, so
// other connections pay nothing for it. It has been read, and its addresses no
// longer change, before any user's code sees the connection.
type preamble struct {
	proxied.Parser
	early []byte // what came with it; no more than one session's read takes
}

// receive reads until the header is whole, or read has nothing.
func (p *preamble) receive(read func([]byte) (int, error)) error {
	in := buffers.Get(inputSize)[:inputSize]
	defer buffers.Put(in)
	for !p.Done() {
		n, err := read(in)
		if n == 0 {
			return err
		}
		rest, err := p.Feed(in[:n])
		if err != nil {
			return err
		}
		if len(rest) > 0 {
			p.early = bytes.Clone(rest)
		}
	}
	return nil
}

func (p *preamble) takeEarly(dst []byte) int {
	n := copy(dst, p.early)
	if p.early = p.early[n:]; len(p.early) == 0 {
		p.early = nil
	}
	return n
}

func (p *preamble) namesClient() bool { return p.Source.IsValid() }

// prefaced is a connection that begins with a PROXY header.
type prefaced interface{ namesClient() bool }

func beganWithHeader(conn net.Conn) bool {
	_, ok := beneathTLS(conn).(prefaced)
	return ok
}

// hidesClient reports whether conn began with a header that names nobody. It then has
// the proxy's address, though a stranger may be writing the requests.
func hidesClient(conn net.Conn) bool {
	header, ok := beneathTLS(conn).(prefaced)
	return ok && !header.namesClient()
}

func namedOr(named netip.AddrPort, own func() net.Addr) net.Addr {
	if named.IsValid() {
		return net.TCPAddrFromAddrPort(named)
	}
	return own()
}

// A proxiedConn is a connection with a preamble, off the loop.
type proxiedConn struct {
	net.Conn
	preamble
}

// expectHeader wraps conn if a header is due.
func (svc *service) expectHeader(conn net.Conn) net.Conn {
	if svc.proxies.sendsHeader(conn) {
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

func withoutPreamble(conn net.Conn) net.Conn {
	if c, ok := conn.(*proxiedConn); ok {
		return c.Conn
	}
	return conn
}

// receivePreamble reports whether the connection goes on.
func (p *portable) receivePreamble() (open bool, err error) {
	conn := p.conn
	if p.carrier != nil {
		conn = p.carrier.Conn
	}
	c, due := conn.(*proxiedConn)
	if !due {
		return true, nil
	}
	if _, isTLS := c.Conn.(tlsConn); isTLS {
		return false, p.turnAway(errHeaderUnderTLS)
	}
	grace := drainGrace
	if p.secure {
		grace = handshakeGrace
	}
	p.beginWait(grace)
	err = c.receive(func(in []byte) (int, error) { return readSome(c.Conn, in) })
	if p.endWait(); err != nil {
		return false, p.turnAway(err)
	}
	p.remoteAddr() // other goroutines can read only the copy that this keeps
	return true, nil
}

// turnAway ends a connection that has had no header, and of which ConnState has
// not heard. A bad header is logged: it comes from the operator's own proxy.
func (c *connection) turnAway(cause error) error {
	if errors.Is(cause, proxied.ErrNoHeader) || errors.Is(cause, proxied.ErrBadHeader) || errors.Is(cause, errHeaderUnderTLS) {
		c.beginBlocking()
		c.service.complain("tine: refused %v, one of TrustedProxies: %v", bare(c.conn).RemoteAddr(), cause)
	}
	bare(c.conn).Close()
	c.service.stats.Closed()
	if cause == nil || errors.Is(cause, io.EOF) {
		return nil
	}
	return fmt.Errorf("tine: read the PROXY header: %w", cause)
}
