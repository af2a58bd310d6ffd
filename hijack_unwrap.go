package tine

import (
	"io"
	"net"
	"time"
)

// TakeBuffered returns the connection beneath c, and the input that a read from that
// would miss. It is for package nethttp, whose handlers expect a *net.TCPConn or a
// *tls.Conn. c must not be read afterwards.
func (c *hijackedConn) TakeBuffered() (conn net.Conn, buffered []byte) {
	// The deadline ends a read that is under way, and keeps the next from the socket.
	if c.SetReadDeadline(time.Unix(1, 0)) != nil {
		return c, nil
	}
	buffered, _ = io.ReadAll(c)        // an end of input shows again in the next read
	_ = c.SetReadDeadline(time.Time{}) // a closed connection fails that read too
	return c.Conn, buffered
}
