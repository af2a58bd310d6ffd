package tine

import (
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tinehttp/tine/internal/limit"
)

const (
	// outputSize is how much is gathered for one write. A longer piece of body
	// is sent from where it lies.
	outputSize = 32 << 10

	// maxHold bounds the time for which finished output waits to share a write.
	maxHold = 5 * time.Millisecond
)

// output gathers what is to be sent, so that the responses to pipelined requests
// leave in one write. Callers hold mu: a timer sends too, and so can a handler's
// goroutine.
type output struct {
	mu      sync.Mutex
	c       *connection
	buf     []byte
	framed  framed
	flushes uint64 // so far, to tell whether some bytes are still in buf
	err     error  // the first failure; nothing is sent after it
	pace    pace
	armed   instant // the write deadline that is known to be set
	timer   *time.Timer
	holding bool

	// For the memory budget. The atomic ones need no lock.
	memory   *limit.Reservation
	source   atomic.Int64 // what the response holds outside this struct
	capacity atomic.Int64 // of buf and framed, as last seen
	grown    atomic.Bool  // see noteGrowth
	writing  limit.Wait

	// arming is held to set the write deadline, so that the server's never replaces the
	// handler's. Unlike mu it is free while a write waits.
	arming sync.Mutex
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

func (o *output) stopHolding() {
	if o.holding {
		o.holding = false
		o.timer.Stop()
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
	switch {
	case len(p) > outputSize:
		_ = o.send(p) // kept in o.err
	case o.c.stream != nil:
		o.framed.data = append(o.framed.data, p...)
	default:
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
	if o.c.stream != nil {
		return o.sendFramed(tail)
	}
	head, tail := o.sendNow(tail)
	for len(head) > 0 && o.err == nil {
		head = head[o.sendPaced(head):]
	}
	for len(tail) > 0 && o.err == nil {
		tail = tail[o.sendPaced(tail):]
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
	o.stopHolding()
	if o.capacityChanged() {
		o.updateCapacity()
	}
	o.flushes++
	if o.err != nil || len(o.buf)+len(tail) == 0 {
		return nil, nil
	}
	o.c.sent += int64(len(o.buf) + len(tail))
	n := 0
	if o.c.isBareOnLoop() {
		if o.pace.overdue() { // TryWrite knows no deadline
			o.err = os.ErrDeadlineExceeded
			return nil, nil
		}
		n, o.err = o.c.loop.TryWrite(o.buf, tail)
		o.memory.NoteProgress(int64(n))
	}
	ofHead := min(n, len(o.buf))
	return o.buf[ofHead:], tail[n-ofHead:]
}
