package prefork

import (
	"cmp"
	"time"
)

// awakeClock does not count the time for which the master was stopped or frozen. Otherwise
// the workers would seem to have missed their deadlines.
type awakeClock struct {
	now, lastRead time.Time
	maxSleep      time.Duration // the longest that the master sleeps on purpose
}

func newAwakeClock(heartbeat time.Duration, start time.Time) *awakeClock {
	maxSleep := min(cmp.Or(heartbeat, defaultHeartbeatTimeout), defaultHeartbeatTimeout) / 10
	return &awakeClock{now: start, lastRead: start, maxSleep: max(maxSleep, time.Millisecond)}
}

// advance takes the system's time and returns the clock's.
func (c *awakeClock) advance(system time.Time) time.Time {
	c.now = c.now.Add(min(system.Sub(c.lastRead), 2*c.maxSleep))
	c.lastRead = system
	return c.now
}

// until returns how long to sleep for a deadline, which may be zero for none.
func (c *awakeClock) until(deadline time.Time) time.Duration {
	return earlier(deadline, c.now.Add(c.maxSleep)).Sub(c.now)
}
