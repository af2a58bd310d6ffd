package engine

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/tinehttp/tine/internal/limit"
)

const (
	// With several Ps: the runtime's timers are no finer than this while a P is idle.
	watchPeriod = time.Millisecond
	// With one P: the scheduler's time slice.
	pulsePeriod = 10 * time.Millisecond

	// Turns that take this long on average are worth a standby.
	slowTurn = 40 * time.Microsecond
)

// A watchdog is a timer that runs while the loops are active. It has two jobs.
//
// With several Ps a runnable standby is no longer free: it wakes an idle P, which
// steals it. So loops post none until the watchdog has seen slow turns.
//
// And it keeps the runtime's monitor awake, without which a handler that computes
// is never preempted. Once all Ps are idle, the monitor sleeps until the next timer
// or the next system call that the scheduler hears of, and the loop makes none.
type watchdog struct {
	clock  *limit.Clock
	loops  []*loop
	period time.Duration
	armed  atomic.Bool

	mu       sync.Mutex
	seen     []uint64 // each loop's turn at the last look
	lookedAt limit.Instant
	timer    *time.Timer
}

func watchOver(loops []*loop, clock *limit.Clock) {
	w := &watchdog{clock: clock, loops: loops, period: pulsePeriod, seen: make([]uint64, len(loops))}
	if len(loops) > 1 {
		w.period = watchPeriod
	}
	w.timer = time.AfterFunc(time.Hour, w.look)
	w.timer.Stop()
	for _, l := range loops {
		l.watchdog, l.baton.frugal = w, len(loops) > 1
	}
}

// arm follows the start of each turn, and the end of each park.
func (w *watchdog) arm() {
	if !w.armed.Load() && !w.armed.Swap(true) {
		w.timer.Reset(w.period)
		wakeMonitor()
	}
}

// look re-arms only while loops are active, so an idle server never wakes.
func (w *watchdog) look() {
	w.mu.Lock()
	defer w.mu.Unlock()
	// Cleared before the look, so that a turn that begins after it arms again.
	w.armed.Store(false)
	active := false
	elapsed := time.Duration(w.clock.Now() - w.lookedAt)
	w.lookedAt += elapsed
	for i, l := range w.loops {
		turn, before := l.baton.turn.Load(), w.seen[i]
		w.seen[i], active = turn, active || turn != before
		// Caught in a turn twice running, with few turns between.
		if turn&before&1 == 1 && time.Duration((turn-before)/2)*slowTurn < elapsed {
			l.baton.credit.Store(fullCredit)
			l.baton.post()
		}
	}
	if active && !w.armed.Swap(true) {
		w.timer.Reset(w.period)
	}
}
