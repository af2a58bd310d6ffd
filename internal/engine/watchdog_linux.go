package engine

import (
	"sync"
	"sync/atomic"
	"time"
)

// The runtime's timers are no finer than this while a P is idle.
const watchdogPeriod = time.Millisecond

// A watchdog guards turns when there are several Ps. There a runnable standby
// is no longer free: it wakes an idle P, which steals it. So loops post none
// until the watchdog has seen one turn last a whole period.
type watchdog struct {
	loops []*loop
	armed atomic.Bool

	mu    sync.Mutex
	seen  []uint64 // each loop's turn at the last look
	timer *time.Timer
}

func watchOver(loops []*loop) {
	w := &watchdog{loops: loops, seen: make([]uint64, len(loops))}
	w.timer = time.AfterFunc(time.Hour, w.look)
	w.timer.Stop()
	for _, l := range loops {
		l.baton.watchdog = w
	}
}

func (w *watchdog) arm() {
	if !w.armed.Load() && !w.armed.Swap(true) {
		w.timer.Reset(watchdogPeriod)
	}
}

// look re-arms only while loops are active, so an idle server never wakes.
func (w *watchdog) look() {
	w.mu.Lock()
	defer w.mu.Unlock()
	// Cleared before the look, so that a turn that begins after it arms again.
	w.armed.Store(false)
	for i, l := range w.loops {
		switch turn := l.baton.turn.Load(); {
		case turn != w.seen[i]:
			w.seen[i] = turn
			w.arm()
		case turn&1 == 1:
			l.baton.credit.Store(fullCredit)
			l.baton.post()
		}
	}
}
