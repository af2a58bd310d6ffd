package tine

import (
	"crypto/tls"
	"encoding/binary"
	"errors"
	"net"
	"sync/atomic"
	"time"
)

// A carrier lies between TLS and a connection, to keep from TLS the errors that it
// would not survive. It also lets an idle TLS connection on the loop do without a
// goroutine: a temporary error from a read is the one that TLS does survive, so the
// loop can ask it for input without waiting.
type carrier struct {
	net.Conn
	service *service

	// While the write deadline is the server's own: when it is, and what insist is given.
	due, patience atomic.Int64

	// On the loop only.
	loop    loopConn
	early   []byte // the start of the handshake
	polling bool
	shaken  bool
	asked   bool // TLS has read during this poll
	records records
}

// NetConn returns the connection that the listener accepted, or the loop's.
func (t *carrier) NetConn() net.Conn { return t.Conn }

func (t *carrier) Write(p []byte) (int, error) {
	// TLS answers a key update from inside Read, long after the server's last write.
	if due, svc := instant(t.due.Load()), t.service; due != 0 && svc.clock.coarse() > due+clockGrain {
		_ = t.Conn.SetWriteDeadline(svc.clock.deadline(svc.clock.coarse() + svc.pace.stall))
	}
	n, err := t.Conn.Write(p)
	return insist(t.Conn, p, n, err, time.Duration(t.patience.Load()))
}

// ownDeadline follows the server's own setting of the write deadline.
func (t *carrier) ownDeadline(due instant, patience time.Duration) {
	t.due.Store(int64(due))
	t.patience.Store(int64(patience))
}

func (t *carrier) SetWriteDeadline(deadline time.Time) error {
	t.ownDeadline(0, 0)
	return t.Conn.SetWriteDeadline(deadline)
}

func (t *carrier) SetDeadline(deadline time.Time) error {
	t.ownDeadline(0, 0)
	return t.Conn.SetDeadline(deadline)
}

type nothingYet struct{}

func (nothingYet) Error() string   { return "no input yet" }
func (nothingYet) Timeout() bool   { return false }
func (nothingYet) Temporary() bool { return true }

func (t *carrier) Read(p []byte) (n int, err error) {
	switch {
	case len(t.early) > 0:
		n = copy(p, t.early)
		t.early = t.early[n:]
	case !t.polling:
		n, err = t.Conn.Read(p)
	default:
		if !t.asked { // TLS reads only when it holds no whole record
			t.asked, t.records.held = true, 0
		}
		if n, err = t.loop.TryRead(p); n == 0 && err == nil {
			err = nothingYet{}
		}
	}
	t.records.follow(p[:n])
	return n, err
}

// records follows the bounds of TLS records. Asking TLS whether it holds more input costs
// an allocation, and it holds none once it has returned each record that it was given.
type records struct {
	header [5]byte
	filled uint8
	owed   int32 // of the body of the current record
	held   int32 // how many whole ones TLS may have, at most
}

func (r *records) follow(in []byte) {
	for len(in) > 0 {
		if int(r.filled) < len(r.header) {
			n := copy(r.header[r.filled:], in)
			if in, r.filled = in[n:], r.filled+uint8(n); int(r.filled) < len(r.header) {
				return
			}
			r.owed = int32(binary.BigEndian.Uint16(r.header[3:]))
		}
		n := min(int(r.owed), len(in))
		if in, r.owed = in[n:], r.owed-int32(n); r.owed == 0 {
			r.filled, r.held = 0, min(r.held+1, 1<<30)
		}
	}
}

// mayHoldInput reports whether poll could return more of which the socket would give no sign.
func (c *connection) mayHoldInput() bool { return c.carrier != nil && c.carrier.records.held > 0 }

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
		c.idleUntil = c.opened + c.service.headTimeout // a drain gives the request a grace of its own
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
