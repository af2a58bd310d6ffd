package client

import (
	"context"
	"time"

	"github.com/tinehttp/tine/internal/limit"
)

// timeouts are the limits on the steps of a call.
type timeouts struct{ wait, dial, write, read time.Duration }

// stepTimeouts returns the limits that c sets, with defaults for the rest.
func (c *Client) stepTimeouts(defaults timeouts) timeouts {
	return timeouts{
		wait:  orDefault(c.WaitTimeout, defaults.wait, forever),
		dial:  orDefault(c.DialTimeout, defaults.dial, forever),
		write: orDefault(c.WriteTimeout, defaults.write, forever),
		read:  orDefault(c.ReadTimeout, defaults.read, forever),
	}
}

var (
	defaultTimeouts = timeouts{wait: 30 * time.Second, dial: 10 * time.Second, write: 30 * time.Second, read: 30 * time.Second}
	noTimeouts      = timeouts{forever, forever, forever, forever}
)

// timeoutsFor returns the limits of a call. The defaults only keep a call from lasting for
// ever, so they do not apply to a call with a deadline.
func (c *Client) timeoutsFor(ctx context.Context, deadline limit.Instant) *timeouts {
	if _, bounded := ctx.Deadline(); bounded || deadline != never {
		return &c.withDeadline
	}
	return &c.withoutDeadline
}

func (c *Client) deadlineOf(req *Request) limit.Instant {
	timeout := req.GetTimeOut()
	if timeout == 0 {
		timeout = c.Timeout
	}
	if timeout <= 0 {
		return never
	}
	return clock.Now() + min(timeout, forever)
}
