package transport

import (
	"sync/atomic"
	"time"

	"github.com/tinehttp/tine/internal/limit"
)

// A status shows the shedder what a connection is doing, and since when.
type status struct{ word atomic.Uint32 }

// A StatusWord has a limit.Activity or multiplexed in its lowest two bits, and a time that
// wraps around in the rest. It is zero once the shedder has claimed the connection.
type StatusWord uint32

const (
	activityBits = 2
	activityMask = 1<<activityBits - 1
	multiplexed  = limit.Activity(activityMask) // ask the Multiplexer

	statusTickBits = 27
	statusTick     = 1 << statusTickBits * time.Nanosecond
)

func statusAt(activity limit.Activity, now limit.Instant) StatusWord {
	return StatusWord(now>>statusTickBits+1)<<activityBits | StatusWord(activity)
}

func (w StatusWord) activity() limit.Activity { return limit.Activity(w & activityMask) }

func (w StatusWord) with(activity limit.Activity) StatusWord {
	return w&^activityMask | StatusWord(activity)
}

// since keeps the activity, or the shedder's claim.
func (w StatusWord) since(now limit.Instant) StatusWord {
	if w == 0 {
		return 0
	}
	return statusAt(w.activity(), now)
}

// age rounds down.
func (w StatusWord) age(now limit.Instant) time.Duration {
	if w == 0 {
		return 0
	}
	ticks := int32(statusAt(w.activity(), now)-w) >> activityBits
	return time.Duration(max(ticks-1, 0)) * statusTick
}

func (s *status) load() StatusWord { return StatusWord(s.word.Load()) }

// set returns the status before.
func (s *status) set(w StatusWord) StatusWord { return StatusWord(s.word.Swap(uint32(w))) }

func (s *status) change(from, to StatusWord) bool {
	return s.word.CompareAndSwap(uint32(from), uint32(to))
}

// MarkWorking notes that input has come to an idle connection, and returns the status that
// it had. If that is zero, the shedder is closing the connection and nothing may be served.
func (c *Conn) MarkWorking(now limit.Instant) StatusWord {
	return c.status.set(statusAt(limit.Working, now))
}

// MarkIdle notes that all requests have been answered, and waits for the next until deadline.
func (c *Conn) MarkIdle(now, deadline limit.Instant) {
	c.deadline = deadline
	c.status.set(statusAt(limit.Idle, now))
}

// RestoreStatus undoes MarkWorking, after input that was no request.
func (c *Conn) RestoreStatus(before StatusWord) { c.status.set(before) }

// MarkWaiting notes that a request waits for its client. Any goroutine may call it.
func (c *Conn) MarkWaiting() {
	if w := c.status.load(); w.activity() == limit.Working {
		c.status.change(w, w.with(limit.Waiting))
	}
}

// markResumed notes that the wait has ended, after n bytes.
func (c *Conn) markResumed(n int64) {
	w := c.status.load()
	if w.activity() != limit.Waiting {
		return
	}
	next := w.with(limit.Working)
	if n >= limit.Progress {
		next = statusAt(limit.Working, c.group.clock.Coarse())
	}
	c.status.change(w, next)
}
