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
	o.c.sent += int64(len(o.buf) + len(tail))
	n := 0
	if o.c.isBareOnLoop() {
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
	svc := o.c.service
	start := svc.clock.coarse()
	deadline := o.pace.deadline(svc, start)
	if !o.c.isSocket() {
		n, o.err = o.writeWrapped(p, deadline)
	} else if retry := svc.clock.deadline(start + svc.pace.stall/16); !deadline.IsZero() && deadline.Before(retry) {
		n, o.err = o.writeBefore(p, deadline)
	} else if n, o.err = o.writeBefore(p, retry); errors.Is(o.err, os.ErrDeadlineExceeded) {
		o.err = nil
		svc.clock.refresh()
	}
	o.pace.record(svc.pace, svc.clock.coarse()-start, n)
	return n
}

// writeWrapped gives each write its full time, since TLS does not survive a timeout.
func (o *output) writeWrapped(p []byte, deadline time.Time) (int, error) {
	c := o.c
	p = p[:min(len(p), wrappedPiece)]
	var patience time.Duration
	if !c.wakeWriterEarly() && o.pace.override.Load() == nil {
		patience = c.service.pace.stall
	}
	if t := c.carrier; t != nil && patience > 0 {
		t.patience.Store(int64(patience))
		defer t.patience.Store(0)
	}
	_ = c.conn.SetWriteDeadline(deadline) // a closed connection fails the write too
	return insist(c.conn, p, patience)
}

// insist writes to a connection that hides its socket, where only another try
// shows whether the client has read any since the write began. If it has, the
// write gets that much more patience. Zero patience makes this a plain Write.
func insist(conn net.Conn, p []byte, patience time.Duration) (int, error) {
	n, err := conn.Write(p)
	for err != nil && patience > 0 && errors.Is(err, os.ErrDeadlineExceeded) {
		_ = conn.SetWriteDeadline(time.Now().Add(maxHold))
		moved, again := conn.Write(p[n:])
		if moved == 0 {
			break
		}
		_ = conn.SetWriteDeadline(time.Now().Add(patience))
		if n, err = n+moved, again; err != nil {
			moved, err = conn.Write(p[n:])
			n += moved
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
	return c.isBareOnLoop()
}

// wakeWriterEarly has the kernel wake a writer after a few kilobytes, from when
// a connection has sent enough to fill a buffer. It reports whether that is so.
func (c *connection) wakeWriterEarly() bool {
	const threshold = 2 * wrappedPiece
	if !c.askedEarly && c.sent >= threshold {
		c.askedEarly, c.wakesEarly = true, socket.LimitUnsent(bare(c.conn), threshold)
	}
	return c.wakesEarly
}
