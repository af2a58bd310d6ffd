package sched

import "sync/atomic"

// The bits of a baton's state. They share one word so that a standby looks at the baton
// and leaves its post in a single step, between which no turn can begin.
const (
	posted  = 1 << iota // a standby is runnable
	watched             // the watchdog's timer is set
	serial              // there is one P; see Baton.credit
	down                // the lowest bit of a counter, which each PutDown and PickUp raises

	flags = posted | watched | serial
)

// With several Ps, a baton posts a standby for fullCredit turns after a stall, and each
// takeover earns more. So it goes on posting while over one turn in creditPerTakeover blocks.
const (
	fullCredit        = 4096
	creditPerTakeover = 64
)

// A Baton is the right to run a loop. Its holder puts it down for a turn, in which it may
// block, and leaves a standby goroutine runnable. If the holder parks or is preempted, the
// scheduler runs the standby, which picks the baton up. Otherwise the standby stays queued,
// and serves for the next turn too.
//
// A Baton is ready after TimeSlice.Init and Watch. The goroutine that first runs the loop holds it.
type Baton struct {
	state atomic.Uint64

	// With several Ps a runnable standby is not free: it wakes an idle P, which steals it.
	// So a turn posts one only while there is credit, which the watchdog gives.
	credit atomic.Int32

	run      func() // the loop, for a standby that has picked the baton up
	watchdog *watchdog
	standbys Pool[*Baton]
}

// A Turn is one span in which a baton is down. It is never zero.
type Turn uint64

func (b *Baton) is(bit uint64) bool { return b.state.Load()&bit != 0 }

// PutDown begins a turn. Only the holder may call it.
func (b *Baton) PutDown() Turn {
	// The mark comes first. A standby that ran before it would find nothing to take, and
	// leave the turn unguarded.
	state := b.state.Add(down)
	if state&flags != flags {
		b.guard()
	}
	return Turn(state)
}

// guard sees to it that a turn which blocks is noticed.
func (b *Baton) guard() {
	if b.is(serial) || b.spendCredit() {
		b.post()
	}
	b.watch()
}

func (b *Baton) spendCredit() bool { return b.credit.Load() > 0 && b.credit.Add(-1) >= 0 }

// PickUp ends a turn. It reports false if a standby has taken the baton.
func (b *Baton) PickUp(turn Turn) bool {
	for {
		state := b.state.Load()
		if state|flags != uint64(turn)|flags {
			return false
		}
		if b.state.CompareAndSwap(state, state+down) {
			return true
		}
	}
}

// HandOver spares a loop the wait for the watchdog. Any goroutine that is about to block
// may call it.
func (b *Baton) HandOver() {
	if b.is(down) {
		b.post()
	}
}

// Close ends the spare goroutines, when the loop has ended.
func (b *Baton) Close() { b.standbys.Close() }

// pass gives the baton to a standby that runs after the goroutines which are ready now.
func (b *Baton) pass() {
	b.PutDown()
	// The goroutine that was readied last runs first. This one takes that place, which
	// sends the standby to the back of the queue.
	go func() {}()
}

func (b *Baton) post() {
	if !b.is(posted) && b.state.Or(posted)&posted == 0 {
		b.standbys.Go((*Baton).standBy, b)
	}
}

func (b *Baton) standBy() {
	if !b.takeOver() {
		return
	}
	if !b.is(serial) && b.credit.Load() < fullCredit {
		b.credit.Add(creditPerTakeover)
	}
	b.run()
}

// takeOver leaves the standby's post, and picks the baton up if it is down.
func (b *Baton) takeOver() bool {
	for {
		state := b.state.Load()
		if b.state.CompareAndSwap(state, state&^posted+state&down) {
			return state&down != 0
		}
	}
}

func (b *Baton) watch() {
	if !b.is(watched) {
		b.watchdog.arm(b)
	}
}
