package tine

import (
	"sync/atomic"
	"time"
)

// A paceRule says how slow a client may be.
type paceRule struct {
	stall   time.Duration
	minRate int // bytes a second; zero means that any byte is progress enough
}

// A pace applies the rule to one direction of one request. Waiting runs up a
// debt, bytes pay it off, and the transfer ends when it reaches the stall timeout.
type pace struct {
	debt     time.Duration
	override atomic.Pointer[time.Time] // the handler's own deadline, in place of the rule
}

func (p *pace) dropOverride() {
	if p.override.Load() != nil {
		p.override.Store(nil)
	}
}

// deadline returns the end of a wait that begins now. Zero means none.
func (p *pace) deadline(svc *service, now instant) time.Time {
	if own := p.override.Load(); own != nil {
		return *own
	}
	return svc.clock.deadline(now + svc.pace.stall - p.debt)
}

// allows reports whether there is time left after a wait has timed out. The handler
// may have set its deadline only since.
func (p *pace) allows(rule paceRule) bool {
	if own := p.override.Load(); own != nil {
		return own.IsZero() || time.Until(*own) > 0
	}
	return p.debt < rule.stall
}

// record accounts for a wait that moved n bytes.
func (p *pace) record(rule paceRule, waited time.Duration, n int64) {
	switch p.debt += waited; {
	case n == 0:
	case rule.minRate == 0 || p.debt <= 0:
		p.debt = 0
	default:
		p.debt = max(0, p.debt-time.Duration(min(n, 1<<30))*time.Second/time.Duration(rule.minRate))
	}
}

// overdue reports whether the handler's own deadline has passed.
func (p *pace) overdue() bool {
	own := p.override.Load()
	return own != nil && !own.IsZero() && time.Until(*own) <= 0
}
