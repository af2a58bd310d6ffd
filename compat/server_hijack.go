package fasthttp

import (
	"errors"
	"net"
	"runtime"
	"sync"
)

// wrapHijacked makes what a HijackHandler gets. That counts for MaxConnsPerIP until it is closed.
func (s *Server) wrapHijacked(served, hijacked net.Conn) net.Conn {
	conn := &hijackedConn{Conn: hijacked}
	if s.MaxConnsPerIP > 0 {
		addr := served.RemoteAddr()
		conn.uncount = sync.OnceFunc(func() { s.conns.addByIP(addr, -1) })
		// A program may close the connection beneath, and drop this one.
		runtime.AddCleanup(conn, func(uncount func()) { uncount() }, conn.uncount)
	}
	return conn
}

type hijackedConn struct {
	net.Conn
	uncount func() // nil without MaxConnsPerIP
}

func (c *hijackedConn) Close() error {
	if c.uncount != nil {
		c.uncount()
	}
	return c.Conn.Close()
}

// NetConn returns the connection beneath.
func (c *hijackedConn) NetConn() net.Conn { return c.Conn }

// UnsafeConn returns the connection in the type that its listener gave it. Its reads miss
// the input that the server had already read.
func (c *hijackedConn) UnsafeConn() net.Conn {
	if buffered, ok := c.Conn.(bufferedConn); ok {
		return buffered.NetConn()
	}
	return c.Conn
}

// A bufferedConn is what tine puts around a connection of which it has read too much.
type bufferedConn interface {
	NetConn() net.Conn
	TakeBuffered() (net.Conn, []byte)
}

// CloseWrite lets a tunnel pass a half-close on.
func (c *hijackedConn) CloseWrite() error {
	if half, ok := c.Conn.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return errors.ErrUnsupported
}
