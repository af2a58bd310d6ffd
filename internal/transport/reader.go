package transport

import (
	"sync"
	"time"

	"github.com/tinehttp/tine/internal/fields"
	"github.com/tinehttp/tine/internal/limit"
)

// A Reader waits for the rest of a request. During a wait the request can be evicted from
// the memory budget, which fails the read with fields.ErrNoMemory and leaves the connection
// open. One goroutine at a time reads, after Conn.BeginBlocking.
type Reader struct {
	Conn   *Conn
	Memory *limit.Reservation

	transfer   limit.Transfer
	wait       limit.Wait
	deadlineMu sync.Mutex // keeps a read from undoing the deadline that another goroutine sets
}

// Reset goes back to the minimum rate, with no lag.
func (r *Reader) Reset() { r.transfer.Reset() }

// Read returns at least one byte, or an error, within the time that the minimum rate leaves.
func (r *Reader) Read(p []byte) (int, error) {
	g := r.Conn.group
	start := g.clock.Coarse()
	n, err := r.read(p, func() {
		r.deadlineMu.Lock()
		defer r.deadlineMu.Unlock()
		r.beginWait(r.transfer.Deadline(g.clock, g.config.MinRate, start))
	})
	r.transfer.Record(g.config.MinRate, g.clock.Coarse()-start, int64(n))
	return n, err
}

// ReadBy is Read with a deadline in place of the rate.
func (r *Reader) ReadBy(p []byte, deadline limit.Instant) (int, error) {
	return r.read(p, func() { r.beginWait(r.Conn.group.clock.Deadline(deadline)) })
}

// RetryDeadline returns the deadline for one more look after ReadBy has timed out.
func (r *Reader) RetryDeadline() limit.Instant { return r.Conn.group.clock.Refresh() + retryWindow }

func (r *Reader) read(p []byte, arm func()) (int, error) {
	n, err := r.Conn.read(p, arm)
	r.Conn.markResumed(int64(n))
	if evicted := r.wait.End(int64(n)); evicted {
		return 0, fields.ErrNoMemory
	}
	return n, err
}

// beginWait sets the deadline first, since an eviction moves it.
func (r *Reader) beginWait(deadline time.Time) {
	setReadDeadline(r.Conn.Net, deadline)
	r.Conn.MarkWaiting()
	r.wait.Begin(r.Memory, 0, (*readInterrupter)(r.Conn))
}

// SetDeadline replaces the rate until Reset, also for a Read that is waiting. The zero time
// means no bound. Any goroutine may call it.
func (r *Reader) SetDeadline(deadline time.Time) error {
	r.deadlineMu.Lock()
	defer r.deadlineMu.Unlock()
	r.transfer.Override(r.Conn.group.clock, deadline)
	r.Conn.forgetReadDeadline()
	return r.Conn.Net.SetReadDeadline(deadline)
}

// Interrupt is SetDeadline with a time that has passed.
func (r *Reader) Interrupt() { _ = r.SetDeadline(longAgo) } // a closed connection ends the read too

// A readInterrupter fails a read and leaves the connection open, for the 503.
type readInterrupter Conn

func (c *readInterrupter) Interrupt() { setReadDeadline(c.Net, longAgo) }
