//go:build unix

package balance

import (
	"time"

	"github.com/tinehttp/tine/internal/socket"
)

const (
	// Connections wait up to maxSilence for a peer that accepts nothing, and up to
	// maxDebt in all for one that is slow. On two busy cores, spreading 512
	// connections over 8 workers took 20 ms of waiting as a rule, and 80 at worst.
	maxSilence, maxDebt = 50 * time.Millisecond, 150 * time.Millisecond
	// Waiting is paid off in this many times its length, so a slow peer delays
	// connections for a twentieth of the time at most.
	payOff = 20
	// A longer pause than maxCharge means that this worker was not running either.
	maxCharge = 4 * socket.Pause
	// silentRest is how much longer a peer is passed over if it still accepts nothing.
	silentRest = 10 * time.Second
)

// A debt is the waiting that one peer has caused. Its zero value is none.
type debt struct {
	paidAt  time.Time
	taken   uint64        // the peer's tally at the latest wait
	silence time.Duration // the waiting since that last changed
	givenUp bool
}

func (d debt) plus(wait time.Duration, taken uint64, now time.Time) debt {
	if taken != d.taken {
		d.silence = 0
	}
	wait = min(wait, maxCharge)
	owed := max(d.paidAt.Sub(now), 0) + wait*payOff
	silence := d.silence + wait
	return debt{
		paidAt: now.Add(owed), taken: taken, silence: silence,
		givenUp: silence >= maxSilence || owed >= maxDebt*payOff,
	}
}

// rulesOut reports whether a peer whose tally is taken is not to be waited for.
func (d debt) rulesOut(taken uint64, now time.Time) bool {
	return d.givenUp && (now.Before(d.paidAt) || (taken == d.taken && !d.forgotten(now)))
}

func (d debt) forgotten(now time.Time) bool { return now.Sub(d.paidAt) > silentRest }
