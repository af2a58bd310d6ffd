package h2server

import (
	"time"

	"github.com/tinehttp/tine/internal/limit"
)

// A waiter is how one goroutine waits for the client, in one direction of a stream.
type waiter struct {
	transfer limit.Transfer
	wait     limit.Wait
	waiting  bool
	woken    chan struct{} // nil until the first wait
	timer    *time.Timer
}

// wake ends a wait, if there is one.
func (w *waiter) wake() {
	if w.waiting {
		w.waiting = false
		w.Interrupt()
	}
}

// Interrupt implements limit.Interrupter. It needs no lock.
func (w *waiter) Interrupt() {
	select {
	case w.woken <- struct{}{}:
	default:
	}
}

// await lets go of mu until something may have changed, the minimum rate's deadline has
// passed, or the stream is evicted from the memory budget. unsent is as for limit.Wait.Begin.
func (s *Stream) await(w *waiter, unsent int64) (waited time.Duration, evicted bool) {
	c := s.conn
	clock := s.conn.config.Clock
	if w.woken == nil {
		w.woken = make(chan struct{}, 1)
		w.timer = time.AfterFunc(time.Hour, w.Interrupt)
	}
	s.beforeWait()
	start := clock.Coarse()
	deadline := w.transfer.Deadline(clock, c.config.MinRate, start)
	w.waiting = true
	c.waiters++
	c.mu.Unlock()

	if !deadline.IsZero() {
		w.timer.Reset(time.Until(deadline))
	}
	w.wait.Begin(&s.memory, unsent, w)
	<-w.woken
	evicted = w.wait.End(0)
	if !w.timer.Stop() {
		clock.Refresh()
	}

	c.mu.Lock()
	w.waiting = false
	c.waiters--
	return clock.Coarse() - start, evicted
}

// beforeWait leaves the connection's other work to other goroutines.
func (s *Stream) beforeWait() {
	c := s.conn
	if c.inline != nil && c.inline.stream == s {
		c.detachInline()
	}
	s.chargeCredit()
	c.startWorkerIfNeeded()
}
