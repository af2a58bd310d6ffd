package tine

import (
	"sync/atomic"
	"time"

	"github.com/tinehttp/tine/internal/limit"
)

// A connStatus shows the shedder what a connection is doing, and since when.
type connStatus struct{ word atomic.Uint32 }

// A statusWord has a limit.Activity or multiplexed in its lowest two bits, and a time that
// wraps around in the rest. It is zero once the shedder has claimed the connection.
type statusWord uint32

const (
	activityBits = 2
	activityMask = 1<<activityBits - 1
	multiplexed  = limit.Activity(activityMask) // ask the multiplexer

	statusTick = 1 << 27 * time.Nanosecond
)

func statusAt(activity limit.Activity, now instant) statusWord {
	return statusWord(now/statusTick+1)<<activityBits | statusWord(activity)
}

func (w statusWord) activity() limit.Activity { return limit.Activity(w & activityMask) }
func (w statusWord) isMultiplexed() bool      { return w.activity() == multiplexed }

// age rounds down.
func (w statusWord) age(now instant) time.Duration {
	if w == 0 {
		return 0
	}
	ticks := int32(statusAt(w.activity(), now)-w) >> activityBits
	return time.Duration(max(ticks-1, 0)) * statusTick
}

func (s *connStatus) load() statusWord { return statusWord(s.word.Load()) }

// set returns the status before.
func (s *connStatus) set(w statusWord) statusWord { return statusWord(s.word.Swap(uint32(w))) }

// claim reports whether the status was still w. No request is served afterwards.
func (s *connStatus) claim(w statusWord) bool { return s.word.CompareAndSwap(uint32(w), 0) }

// markWaiting notes that a request waits for its client.
func (c *connection) markWaiting() {
	if w := c.status.load(); w.activity() == limit.Working {
		c.status.word.CompareAndSwap(uint32(w), uint32(w&^activityMask)|uint32(limit.Waiting))
	}
}

// markWorking notes that the wait has ended, after n bytes.
func (c *connection) markWorking(n int64) {
	w := c.status.load()
	if w.activity() != limit.Waiting {
		return
	}
	next := w&^activityMask | statusWord(limit.Working)
	if n >= limit.Progress {
		next = statusAt(limit.Working, c.service.clock.coarse())
	}
	c.status.word.CompareAndSwap(uint32(w), uint32(next))
}
