package sched

import (
	"sync/atomic"
	"testing"
	"time"
)

//go:noinline
func spin(d time.Duration) {
	for start := time.Now(); time.Since(start) < d; {
		continue
	}
}

func TestPinnedGoroutineIsPreemptedOnlyWhenItAllowsThat(t *testing.T) {
	setProcs(t, 1)
	const trials = 5
	renewed := 0
	for range trials {
		var otherRan atomic.Bool
		Pin()
		go otherRan.Store(true)
		spin(5 * maxSlice)
		ranWhilePinned := otherRan.Load()
		Unpin()
		AllowPreemption()
		spin(0) // a request takes effect in the next call
		if otherRan.Load() {
			renewed++
		}
		if ranWhilePinned {
			t.Fatal("a pinned goroutine was preempted")
		}
		eventually(t, "the other goroutine", otherRan.Load)
	}
	if renewed <= trials/2 {
		t.Errorf("%d of %d requests for preemption were renewed", renewed, trials)
	}
}
