package sched

import (
	"sync/atomic"
	"testing"
	"time"
)

func (w *watchdog) isArmed() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.armed
}

func TestWatchdogFindsEachStallAndThenRests(t *testing.T) {
	var takeovers atomic.Int32
	b := newBaton(t, 2, func() { takeovers.Add(1) })
	for stall := range int32(3) {
		b.credit.Store(0)
		b.PutDown()
		eventually(t, "a takeover", func() bool { return takeovers.Load() > stall })
		if b.credit.Load() < fullCredit {
			t.Error("the next turns have no credit")
		}
		eventually(t, "the watchdog to rest", func() bool { return !b.watchdog.isArmed() })
	}
}

func TestSlowTurnsAreToldFromFastOnes(t *testing.T) {
	for name, c := range map[string]struct {
		before, after uint64 // the counter, which is odd in a turn
		slow          bool
	}{
		"stuck":              {1, 1, true},
		"blocking briefly":   {1, 11, true},
		"busy":               {1, 201, false},
		"caught in one turn": {2, 5, false},
		"idle":               {2, 2, false},
	} {
		if got := isSlow(c.before*down, c.after*down, time.Millisecond); got != c.slow {
			t.Errorf("%s: got %v", name, got)
		}
	}
}
