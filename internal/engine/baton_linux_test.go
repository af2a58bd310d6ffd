package engine

import (
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// A holder can lose its P after any of its steps. Each bit of pauses lets the
// standby run after one, and then the holder blocks in its second turn.
func TestPreemptionBetweenEveryTwoSteps(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	for pauses := range 1 << 6 {
		var b baton
		var takeovers atomic.Int32
		taken := make(chan struct{}, 2)
		b.run = func() { takeovers.Add(1); taken <- struct{}{} }
		step := 0
		pause := func() {
			for pauses>>step&1 == 1 && b.posted.Load() {
				runtime.Gosched()
			}
			step++
		}
		putDown := func() uint64 { // the steps of baton.putDown
			turn := b.turn.Add(1)
			pause()
			b.post()
			pause()
			return turn
		}

		turn := putDown()
		if b.pickUp(turn) {
			pause()
			turn = putDown()
		}
		select {
		case <-taken:
		case <-time.After(time.Minute):
			t.Fatalf("pauses %06b: nobody took over from a blocked holder", pauses)
		}
		if b.pickUp(turn) {
			t.Fatalf("pauses %06b: two goroutines hold the baton", pauses)
		}
		for b.posted.Load() {
			runtime.Gosched()
		}
		if n := takeovers.Load(); n != 1 {
			t.Fatalf("pauses %06b: %d takeovers", pauses, n)
		}
		b.retire()
	}
}

// With real parallelism the race detector checks that the baton has one holder.
func TestBatonHasOneHolder(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(4))
	var b baton
	var blocked sync.WaitGroup
	done := make(chan struct{})
	turns := 0
	b.run = func() {
		for turns < 20000 {
			blocks := turns%100 == 0
			turns++
			blocked.Add(1)
			turn := b.putDown()
			for blocks && b.turn.Load() == turn {
				runtime.Gosched()
			}
			kept := b.pickUp(turn)
			blocked.Done()
			if !kept {
				return
			}
		}
		close(done)
	}
	b.run()
	select {
	case <-done:
	case <-time.After(time.Minute):
		t.Fatal("the baton was lost")
	}
	blocked.Wait()
	b.retire()
}
