package tine

import (
	"net"
	"sync"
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
	arming        sync.Mutex // held to set the write deadline

	sent atomic.Int64 // bytes, with those that TLS adds

	handshakeDue atomic.Int64 // zero unless the server runs the handshake
	lookedAgain  bool         // a read of the handshake has timed out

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
	t.allowAnswer()
	// TLS answers a key update from inside Read, long after the server's last write.
	if due, svc := instant(t.due.Load()), t.service; due != 0 && svc.clock.coarse() > due+clockGrain {
		t.extend(svc.clock.deadline(svc.clock.coarse() + svc.pace.stall))
	}
	t.sent.Add(int64(len(p)))
	n, err := t.Conn.Write(p)
	if err != nil {
		return insist(t.Conn, t.extend, p, n, err, time.Duration(t.patience.Load()))
	}
	return n, nil
}

// extend moves the write deadline, if that is still the server's own.
func (t *carrier) extend(deadline time.Time) bool {
	t.arming.Lock()
	defer t.arming.Unlock()
	return t.due.Load() != 0 && t.Conn.SetWriteDeadline(deadline) == nil
}

// ownDeadline follows the server's own setting of the write deadline.
func (t *carrier) ownDeadline(due instant, patience time.Duration) {
	t.due.Store(int64(due))
	t.patience.Store(int64(patience))
}

func (t *carrier) SetWriteDeadline(deadline time.Time) error {
	t.arming.Lock()
	defer t.arming.Unlock()
	t.ownDeadline(0, 0)
	return t.Conn.SetWriteDeadline(deadline)
}

func (t *carrier) SetDeadline(deadline time.Time) error {
	t.arming.Lock()
	defer t.arming.Unlock()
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
	case t.handshakeDue.Load() != 0:
		n, err = t.readHandshake(p)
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
