package tine

import (
	"crypto/tls"
	"errors"
)

// secureOnLoop puts TLS on a connection that is on the loop.
func (c *connection) secureOnLoop(config *tls.Config) {
	c.carrier = &carrier{Conn: c.conn, service: c.service, loop: c.loop}
	c.conn, c.secure = tls.Server(c.carrier, config), true
}

// poll reads what has arrived on a connection on the loop, which may be nothing.
func (c *connection) poll(p []byte) (int, error) {
	t := c.carrier
	if t == nil {
		return c.loop.TryRead(p)
	}
	c.beginBlocking() // TLS takes locks, and a read or a close may have to write
	if !t.shaken && c.service.connState != nil {
		t.shaken = c.conn.(tlsConn).ConnectionState().HandshakeComplete
	}
	if !t.shaken {
		n, err := c.loop.TryRead(p)
		if n == 0 {
			return 0, err
		}
		t.early = p[:n]
		_ = c.conn.SetReadDeadline(c.service.clock.deadline(c.idleUntil)) // a closed connection fails the handshake too
		err = c.handshake()
		if t.early, t.shaken = nil, true; err != nil {
			return 0, err
		}
	}
	t.polling, t.asked = true, false
	n, err := c.conn.Read(p)
	if 0 < n && n < len(p) && err == nil {
		t.records.held--
	}
	if t.polling = false; errors.Is(err, nothingYet{}) {
		err = nil
	}
	return n, err
}

// mayHoldInput reports whether poll could return more of which the socket would give no sign.
func (c *connection) mayHoldInput() bool { return c.carrier != nil && c.carrier.records.held > 0 }
