package prefork

import (
	"cmp"
	"time"
)

// awakeClock leaves out the time for which the master did not run. A master that
// was stopped or frozen, with its workers or without, must not blame them for it.
type awakeClock struct {
	now, lastRead time.Time
	nap           time.Duration // the longest that the master sleeps on purpose
}

func newAwakeClock(heartbeat time.Duration, start time.Time) *awakeClock {
	nap := min(cmp.Or(heartbeat, defaultHeartbeatTimeout), defaultHeartbeatTimeout) / 10
	return &awakeClock{now: start, lastRead: start, nap: max(nap, time.Millisecond)}
}

// advance takes the system's time and returns the clock's.
func (c *awakeClock) advance(system time.Time) time.Time {
	c.now, c.lastRead = c.now.Add(min(system.Sub(c.lastRead), 2*c.nap)), system
	return c.now
}

// until returns how long to sleep for a deadline, which may be zero for none.
func (c *awakeClock) until(deadline time.Time) time.Duration {
	return earlier(deadline, c.now.Add(c.nap)).Sub(c.now)
}
