package engine

import (
	"sync/atomic"

	"github.com/tinehttp/tine/internal/sched"
)

const (
	// With several Ps, a loop posts a standby for this many turns after a stall,
	// and each takeover earns some more. So it goes on posting while more than
	// one turn in creditPerTakeover blocks.
	fullCredit        = 4096
	creditPerTakeover = 64
)

// A baton is the right to run a loop. Its holder puts it down for a turn, the
// time in which it may block, and a standby goroutine is left runnable. If the
// holder parks or is preempted, the scheduler runs the standby, which picks the
// baton up. Otherwise the standby stays queued and serves the next turn as well.
type baton struct {
	run    func()        // runs the loop until the baton is lost or the loop ends
	turn   atomic.Uint64 // odd while the baton is down
	posted atomic.Bool   // a standby is runnable

	frugal bool // a turn posts only on credit; see watchdog
	credit atomic.Int32

	spares sched.Pool[*baton]
}

// putDown begins a turn. The mark comes first: a standby that ran before it
// would find nothing to take, and leave the turn unguarded.
func (b *baton) putDown() (turn uint64) {
	turn = b.turn.Add(1)
	if !b.frugal || (b.credit.Load() > 0 && b.credit.Add(-1) >= 0) {
		b.post()
	}
	return turn
}

// pickUp ends a turn. Of the holder and a standby, only one succeeds.
func (b *baton) pickUp(turn uint64) bool { return b.turn.CompareAndSwap(turn, turn+1) }

// pass gives the baton to a standby, and reports whether it has. With several Ps
// it does not: the others run what is ready.
func (b *baton) pass() bool {
	if !b.frugal {
		b.putDown()
		// The goroutine that was readied last runs first. This one takes that place,
		// which sends the standby behind those that have been waiting.
		go func() {}()
	}
	return !b.frugal
}

// handOver is for a caller that knows it is about to block.
func (b *baton) handOver() {
	if b.turn.Load()&1 == 1 {
		b.post()
	}
}

func (b *baton) post() {
	if b.posted.Load() || b.posted.Swap(true) {
		return
	}
	b.spares.Go((*baton).standBy, b)
}

// standBy takes the loop over if the baton is down.
func (b *baton) standBy() {
	// Cleared before the look, so that a turn that begins after it posts again.
	b.posted.Store(false)
	if turn := b.turn.Load(); turn&1 == 1 && b.pickUp(turn) {
		if b.frugal && b.credit.Load() < fullCredit {
			b.credit.Add(creditPerTakeover)
		}
		b.run()
	}
}

// retire ends the spare goroutines.
func (b *baton) retire() { b.spares.Close() }
