package engine

import (
	"runtime"
	"time"

	"github.com/tinehttp/tine/internal/limit"
)

const (
	tasksPerLook = 8

	// Passing the baton on costs a goroutine switch, and runs due timers and
	// whichever goroutines are ready on this P.
	passEvery = 250 * time.Microsecond

	// Parking also has the runtime poll the network, which it otherwise does only
	// every 10 ms: a handler's database reply would wait that long.
	minSlice = 2 * time.Millisecond

	// A goroutine that computes keeps the P for 10 ms or more each time it gets it.
	// After such a pause the loop takes as long a slice, or it would starve.
	maxSlice = 10 * time.Millisecond
)

// A share tells a busy loop when to let other goroutines have its P.
type share struct {
	clock    *limit.Clock
	tasks    uint
	lookedAt limit.Instant
	passAt   limit.Instant
	sliceEnd limit.Instant
	crowded  bool // the last pause was as long as a hog makes it
}

type courtesy uint8

const (
	carryOn courtesy = iota
	passOn
	park
)

// step comes before each task.
func (s *share) step() courtesy {
	if s.tasks++; s.tasks%tasksPerLook != 0 {
		return carryOn
	}
	return s.look()
}

func (s *share) look() courtesy {
	switch s.lookedAt = s.clock.Now(); {
	case s.lookedAt > s.sliceEnd:
		return park
	case s.lookedAt > s.passAt:
		return passOn
	}
	return carryOn
}

// resume follows a change of goroutine, in which others have had their turn.
func (s *share) resume() {
	if pause := s.restart(); pause >= maxSlice {
		s.sliceEnd, s.crowded = s.lookedAt+maxSlice, true
	}
}

func (s *share) unparked() {
	pause := s.restart()
	s.sliceEnd, s.crowded = s.lookedAt+limit.Instant(min(max(pause, minSlice), maxSlice)), pause >= maxSlice
}

// queueBehindHog takes the place of parking while a goroutine computes, and reports
// whether one does. From a park the loop would come back ahead of the hog on this
// P's queue, and lose the P to it again at the first handler that blocks or wakes.
// From here it comes back with the hog on the global queue, which is served last.
func (s *share) queueBehindHog() bool {
	if s.crowded {
		s.restart()
		runtime.Gosched()
		s.unparked()
	}
	return s.crowded
}

func (s *share) restart() (pause time.Duration) {
	before := s.lookedAt
	s.lookedAt = s.clock.Now()
	s.passAt = s.lookedAt + passEvery
	return time.Duration(s.lookedAt - before)
}
