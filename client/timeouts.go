package client

import (
	"context"
	"time"
)

// timeouts are the limits on the steps of a call.
type timeouts struct{ wait, dial, write, read time.Duration }

// stepTimeouts returns the limits that c sets, with defaults for the rest.
func (c *Client) stepTimeouts(defaults timeouts) timeouts {
	return timeouts{
		wait:  limit(c.WaitTimeout, defaults.wait, forever),
		dial:  limit(c.DialTimeout, defaults.dial, forever),
		write: limit(c.WriteTimeout, defaults.write, forever),
		read:  limit(c.ReadTimeout, defaults.read, forever),
	}
}

var (
	defaultTimeouts = timeouts{wait: 30 * time.Second, dial: 10 * time.Second, write: 30 * time.Second, read: 30 * time.Second}
	noTimeouts      = timeouts{forever, forever, forever, forever}
)

// timeoutsFor returns the limits of a call. The defaults only keep a call from lasting
// for ever, so they give way to a caller who has said how long it may take.
func (c *Client) timeoutsFor(ctx context.Context, deadline instant) *timeouts {
	if _, bounded := ctx.Deadline(); bounded || deadline != never {
		return &c.withDeadline
	}
	return &c.withoutDeadline
}

func (c *Client) deadlineOf(req *Request) instant {
	timeout := req.GetTimeOut()
	if timeout == 0 {
		timeout = c.Timeout
	}
	if timeout <= 0 {
		return never
	}
	return now() + min(timeout, forever)
}
