package tine

import (
	"errors"
	"net"
	"os"
	"sync"
	"time"

	"github.com/tinehttp/tine/internal/socket"
)

const (
	// outputSize is how much is gathered for one write. A longer piece of body
	// is sent from where it lies.
	outputSize = 32 << 10

	// maxHold bounds the time for which finished output waits to share a write.
	maxHold = 5 * time.Millisecond

	// wrappedPiece is the most that one write to TLS or another wrapper carries.
	wrappedPiece = 16 << 10
)

// output gathers what is to be sent, so that the responses to pipelined requests
// leave in one write. Callers hold mu: a timer sends too, and so can a handler's
// goroutine.
type output struct {
	mu      sync.Mutex
	c       *connection
	buf     []byte
	flushes uint64 // so far, to tell whether some bytes are still in buf
	err     error  // the first failure; nothing is sent after it
	pace    pace
	timer   *time.Timer
	holding bool
}

// hold is called before code that may block. If it does, buf is sent meanwhile.
func (o *output) hold() {
	if len(o.buf) == 0 || o.holding {
		return
	}
	o.holding = true
	if o.timer == nil {
		o.timer = time.AfterFunc(maxHold, o.endHold)
	} else {
		o.timer.Reset(maxHold)
	}
}

func (o *output) endHold() {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.holding {
		_ = o.flush() // kept in o.err
	}
}

// write adds p to the output.
func (o *output) write(p []byte) {
	if len(p) > outputSize {
		_ = o.send(p) // kept in o.err
	} else {
		o.buf = append(o.buf, p...)
	}
}

func (o *output) flush() error { return o.send(nil) }

// failure returns err to a caller that does not hold mu.
func (o *output) failure() error {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.err
}

// lockAndFlush is flush for a caller that does not hold mu.
func (o *output) lockAndFlush() error {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.flush()
}

// send writes buf and then tail, waiting for the client as the pace allows.
func (o *output) send(tail []byte) error {
	head, tail := o.sendNow(tail)
	for _, rest := range [...][]byte{head, tail} {
		for len(rest) > 0 && o.err == nil {
			rest = rest[o.sendPaced(rest):]
		}
	}
	o.buf = o.buf[:0]
	return o.err
}

// tryFlush sends what it can without blocking, and reports whether that was all.
// The caller does not hold mu.
func (o *output) tryFlush() bool {
	if !o.mu.TryLock() {
		return false
	}
	defer o.mu.Unlock()
	rest, _ := o.sendNow(nil)
	o.buf = o.buf[:copy(o.buf, rest)]
	return len(rest) == 0 && o.err == nil
}

// sendNow returns the parts of buf and tail that the socket did not take at once.
func (o *output) sendNow(tail []byte) (_, _ []byte) {
	if o.holding {
		o.holding = false
		o.timer.Stop()
	}
	o.flushes++
	if o.err != nil || len(o.buf)+len(tail) == 0 {
		return nil, nil
	}
	n := 0
	if o.c.loop != nil {
		n, o.err = o.c.loop.TryWrite(o.buf, tail)
	}
	ofHead := min(n, len(o.buf))
	return o.buf[ofHead:], tail[n-ofHead:]
}

// sendPaced waits for the client to take some of p, and returns how much it took.
//
// Progress is hard to see: the kernel wakes a writer only when a third of the
// socket's buffer is free, which can be over a megabyte. A slow reader would
// look like a stalled one, unless the writer tries again by itself.
func (o *output) sendPaced(p []byte) (n int) {
	rule, start := o.c.service.pace, time.Now()
	deadline := o.pace.deadline(rule, start)
	tick := rule.stall / 16
	var err error
	if o.c.isSocket() {
		if deadline.IsZero() || deadline.Sub(start) > tick {
			if n, err = o.writeBefore(p, start.Add(tick)); errors.Is(err, os.ErrDeadlineExceeded) {
				err = nil
			}
		} else {
			n, err = o.writeBefore(p, deadline)
		}
	} else {
		n, err = o.writeWrapped(p, deadline)
	}
	o.pace.record(rule, time.Since(start), n)
	o.err = err
	return n
}

// writeWrapped gives each write its full time, since TLS does not survive a timeout.
func (o *output) writeWrapped(p []byte, deadline time.Time) (int, error) {
	if len(p) >= wrappedPiece {
		p = p[:wrappedPiece]
	}
	wakesEarly := o.c.portable.wakeWriterEarly(len(p))
	n, err := o.writeBefore(p, deadline)
	if errors.Is(err, os.ErrDeadlineExceeded) && !wakesEarly && o.pace.override.Load() == nil {
		// The socket is out of reach, so only another try shows whether it has moved.
		more, _ := o.writeBefore(p[n:], time.Now().Add(maxHold))
		if more > 0 {
			o.pace.debt = -o.c.service.pace.stall // cancels the wait that is about to be recorded
			return n + more, nil
		}
	}
	return n, err
}

func (o *output) writeBefore(p []byte, deadline time.Time) (int, error) {
	_ = o.c.conn.SetWriteDeadline(deadline) // a closed connection fails the write too
	return o.c.conn.Write(p)
}

// isSocket reports whether a write that timed out can be taken up again.
func (c *connection) isSocket() bool {
	switch c.conn.(type) {
	case *net.TCPConn, *net.UnixConn:
		return true
	}
	return c.loop != nil
}

// wakeWriterEarly has the kernel wake a writer after a few kilobytes, from when
// a connection has sent enough to fill a buffer. It reports whether that is so.
func (p *portable) wakeWriterEarly(sending int) bool {
	const threshold = 2 * wrappedPiece
	if p.sent < threshold {
		if p.sent += sending; p.sent >= threshold {
			p.wakesEarly = socket.LimitUnsent(bare(p.conn), threshold)
		}
	}
	return p.wakesEarly
}
