package tine

import (
	"sync/atomic"
	"time"
)

// clockGrain is how long a reading of the clock is reused.
const clockGrain = 10 * time.Millisecond

// lastLook is the length of one more read after a timeout. A busy process can notice a
// deadline before input that came in time, and may again wait for its turn to read.
const lastLook = 100 * time.Millisecond

// An instant is a time on the monotonic clock, counted from a clock's epoch.
type instant = time.Duration

// A clock tells the time for deadlines and dates. Reading the system's costs a
// tenth of what tine spends on a request, so most steps share a recent reading.
type clock struct {
	epoch  time.Time
	recent atomic.Int64 // zero once it is stale
	expiry *time.Timer
}

func (c *clock) init() {
	c.epoch = time.Now().Add(-time.Nanosecond) // so that no reading is zero
	c.expiry = time.AfterFunc(time.Hour, func() { c.recent.Store(0) })
	c.expiry.Stop()
}

func (c *clock) exact() instant { return time.Since(c.epoch) }

// coarse is behind by clockGrain at most, or by a time slice on a busy P.
func (c *clock) coarse() instant {
	if recent := c.recent.Load(); recent != 0 {
		return instant(recent)
	}
	return c.refresh()
}

// refresh is exact, and brings coarse up to date.
func (c *clock) refresh() instant {
	now := c.exact()
	if c.recent.Swap(int64(now)) == 0 {
		c.expiry.Reset(clockGrain)
	}
	return now
}

// deadline converts for a net.Conn. It errs on the late side of a coarse reading.
func (c *clock) deadline(at instant) time.Time { return c.epoch.Add(at + clockGrain) }

// wall converts a past instant. Adding it to the epoch would miss each step that
// the wall clock has made since.
func (c *clock) wall(at instant) time.Time {
	now := time.Now()
	return now.Add(at - now.Sub(c.epoch))
}
