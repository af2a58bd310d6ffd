package engine

import (
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tinehttp/tine/internal/limit"
)

const never limit.Instant = math.MaxInt64

// Sweeps keep this far apart for each connection they visit, which holds them
// to about a hundredth of a CPU.
const sweepGapPerConn = 2 * time.Microsecond

// A sweeper is a loop's one timer, set for the nearest idle deadline. Moving a
// deadline later, as each request does, is one store and touches no heap.
type sweeper struct {
	clock *limit.Clock
	due   atomic.Int64

	mu        sync.Mutex
	timer     *time.Timer
	notBefore limit.Instant
	stopped   bool
}

func (s *sweeper) init(clock *limit.Clock, sweep func()) {
	s.clock = clock
	s.due.Store(int64(never))
	s.timer = time.AfterFunc(time.Hour, sweep)
	s.timer.Stop()
}

// cover makes sure of a sweep at deadline, or sooner.
func (s *sweeper) cover(deadline limit.Instant) {
	if deadline != 0 && int64(deadline) < s.due.Load() {
		s.advance(deadline)
	}
}

func (s *sweeper) advance(deadline limit.Instant) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.stopped && int64(deadline) < s.due.Load() {
		s.due.Store(int64(deadline))
		s.timer.Reset(max(deadline, s.notBefore) - s.clock.Now())
	}
}

// cancel spares a loop with no connections its next sweep.
func (s *sweeper) cancel() {
	if limit.Instant(s.due.Load()) == never {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.due.Store(int64(never))
	s.timer.Stop()
}

func (s *sweeper) stop() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stopped = true
	s.timer.Stop()
}

// sweep queues the connections whose idle time is up.
func (l *loop) sweep() {
	start := l.engine.clock.Now()
	nearest := never
	l.mu.Lock()
	// Reset before the scan, so that a deadline stored after it is covered anew.
	l.sweeper.mu.Lock()
	l.sweeper.due.Store(int64(never))
	l.sweeper.notBefore = start + limit.Instant(l.conns.len())*sweepGapPerConn
	l.sweeper.mu.Unlock()
	for c := range l.conns.all() {
		switch deadline := limit.Instant(c.idleUntil.Load()); {
		case deadline > start:
			nearest = min(nearest, deadline)
		case deadline != 0:
			l.enqueueLocked(c)
		}
	}
	l.mu.Unlock()
	l.sweeper.cover(nearest)
}
