package client

import (
	"net"

	"github.com/tinehttp/tine/internal/msgops"
)

// handOver ends an exchange that has switched protocols, and makes the connection
// the stream of resp.
func (c *conn) handOver(resp *Response) *Error {
	if u := c.upload; u != nil {
		if c.upload = nil; !u.finish(true) {
			return c.fail(StepWrite, errEarlySwitch)
		}
	}
	if !c.guard.letGo() {
		return c.fail(StepReadHead, net.ErrClosed)
	}
	_ = c.guard.end() // errHandedOver
	msgops.LoadResponseStream(resp, &switched{Conn: c.Conn, early: c.in[c.consumed:]})
	return nil
}

// A switched connection gives back the input that came with the head.
type switched struct {
	net.Conn
	early []byte
}

func (s *switched) Read(p []byte) (int, error) {
	if len(s.early) == 0 {
		return s.Conn.Read(p)
	}
	n := copy(p, s.early)
	s.early = s.early[n:]
	return n, nil
}
