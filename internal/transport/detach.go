package transport

import (
	"bytes"
	"io"
	"net"
	"time"
)

// Detach ends the server's part in the connection, and returns it with no deadline. Its
// first reads return early, which it keeps. If Detach fails, Close is still due.
func (c *Conn) Detach(early []byte) (net.Conn, error) {
	c.Keep()
	conn := c.Net
	var rest io.Reader
	if c.loop != nil {
		detached, unread, err := c.loop.Detach()
		if err != nil {
			c.group.config.Warn("tine: cannot hijack a connection: %v", err)
			return nil, err
		}
		if c.tls != nil {
			c.tls.Conn = detached
			c.tls.early = append(c.tls.early, unread...)
		} else {
			conn = detached
			early = append(early, unread...)
		}
	} else if !c.goroutine.ahead.idle() {
		rest = &c.goroutine.ahead
	}
	setDeadline(conn, time.Time{})
	c.end(Hijacked)
	switch {
	case rest != nil:
		return &bufferedConn{conn, bytes.NewReader(early), rest}, nil
	case len(early) > 0:
		return &bufferedConn{conn, bytes.NewReader(early), conn}, nil
	}
	return conn, nil
}

// Abort closes a detached connection beneath TLS, whose closure alert could block.
func Abort(conn net.Conn) { innermost(conn).Close() }

// A bufferedConn gives back the input that the server had already read.
type bufferedConn struct {
	net.Conn
	early *bytes.Reader
	rest  io.Reader
}

func withoutBuffer(conn net.Conn) net.Conn {
	if buffered, ok := conn.(*bufferedConn); ok {
		return buffered.Conn
	}
	return conn
}

func (c *bufferedConn) Read(p []byte) (int, error) {
	if c.early.Len() > 0 {
		return c.early.Read(p)
	}
	return c.rest.Read(p)
}

// NetConn returns the connection beneath, whose reads would miss that input.
func (c *bufferedConn) NetConn() net.Conn { return c.Conn }

// CloseWrite lets a tunnel pass a half-close on.
func (c *bufferedConn) CloseWrite() error { return closeWrite(c.Conn) }

// TakeBuffered returns the connection beneath c, and the input that a read from that
// would miss. It is for package nethttp, whose handlers expect a *net.TCPConn or a
// *tls.Conn. c must not be read afterwards.
func (c *bufferedConn) TakeBuffered() (conn net.Conn, buffered []byte) {
	// The deadline ends a read that is under way, and keeps the next from the socket.
	if c.SetReadDeadline(longAgo) != nil {
		return c, nil
	}
	buffered, _ = io.ReadAll(c) // an end of input shows again in the next read
	setReadDeadline(c, time.Time{})
	return c.Conn, buffered
}
