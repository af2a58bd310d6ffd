package sched

import (
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tinehttp/tine/internal/limit"
	"github.com/tinehttp/tine/internal/race"
)

// These tests count steps and not time, so that a slow machine does not fail them. Where
// the runtime may preempt a test at a bad moment, it goes by the majority of many trials.

const giveUpAfter = 20 * time.Second

func setProcs(t *testing.T, n int) {
	before := runtime.GOMAXPROCS(n)
	t.Cleanup(func() { runtime.GOMAXPROCS(before) })
}

func needsOrderedRunQueue(t *testing.T) {
	if race.Enabled {
		t.Skip("the race detector shuffles the run queue")
	}
}

func newClock() *limit.Clock {
	clock := new(limit.Clock)
	clock.Init()
	return clock
}

// newBaton returns the baton of one of so many loops.
func newBaton(t *testing.T, loops int, run func()) *Baton {
	batons := make([]*Baton, loops)
	for i := range batons {
		batons[i] = new(Baton)
	}
	b := batons[0]
	b.run = run
	Watch(newClock(), batons...)
	t.Cleanup(b.Close)
	return b
}

// unwatched keeps the watchdog from making up for a fault of b's.
func unwatched(b *Baton) *Baton {
	b.watchdog.period = time.Hour
	return b
}

func TestTurnIsMarkedBeforeItsStandbyIsPosted(t *testing.T) {
	b := unwatched(newBaton(t, 1, func() {}))
	b.standbys.mu.Lock() // stops PutDown in the middle of posting
	defer b.standbys.mu.Unlock()
	go b.PutDown()
	eventually(t, "the post", func() bool { return b.is(posted) })
	if !b.is(down) {
		t.Error("a standby that ran now would leave, and the turn would have none")
	}
}

// Before each of the holder's steps, one bit of pauses lets the standby run.
func TestBlockedHolderIsReplacedWheneverTheStandbyRuns(t *testing.T) {
	setProcs(t, 1)
	for pauses := range 1 << 4 {
		var takeovers atomic.Int32
		b := unwatched(newBaton(t, 1, func() { takeovers.Add(1) }))
		pause := func(step int) {
			if pauses>>step&1 == 1 {
				eventually(t, "the standby", func() bool { return !b.is(posted) })
			}
		}
		turn := b.PutDown()
		for step := 0; step < 4; step += 2 {
			pause(step)
			if !b.PickUp(turn) {
				break
			}
			pause(step + 1)
			turn = b.PutDown()
		}
		eventually(t, "a takeover", func() bool { return takeovers.Load() == 1 })
		if b.PickUp(turn) {
			t.Fatalf("pauses %04b: two goroutines hold the baton", pauses)
		}
	}
}

func TestStandbyThatBlocksIsReplacedToo(t *testing.T) {
	var takeovers atomic.Int32
	var b *Baton
	release := make(chan struct{})
	defer close(release)
	b = unwatched(newBaton(t, 1, func() {
		if takeovers.Add(1) < 3 {
			b.PutDown()
			<-release
		}
	}))
	b.PutDown()
	eventually(t, "three takeovers", func() bool { return takeovers.Load() == 3 })
}

func TestOldTurnCannotEndANewOne(t *testing.T) {
	b := unwatched(newBaton(t, 2, func() {}))
	old := b.PutDown()
	b.takeOver()
	present := b.PutDown()
	if b.PickUp(old) || !b.PickUp(present) {
		t.Error("the baton went to the wrong goroutine")
	}
}

func TestQuickTurnsShareOneStandby(t *testing.T) {
	setProcs(t, 1)
	const turns = 1000
	b := unwatched(newBaton(t, 1, func() {}))
	before := runtime.NumGoroutine()
	for range turns {
		b.PickUp(b.PutDown())
	}
	if started := runtime.NumGoroutine() - before; started > turns/100 {
		t.Errorf("%d standbys for %d turns", started, turns)
	}
}

func TestPassLetsReadyGoroutinesRunFirst(t *testing.T) {
	needsOrderedRunQueue(t)
	setProcs(t, 1)
	const trials = 100
	order := make(chan string, 2)
	b := unwatched(newBaton(t, 1, func() { order <- "standby" }))
	first := map[string]int{}
	for range trials {
		go func() { order <- "other" }()
		b.pass()
		first[<-order]++
		<-order
	}
	if first["other"] < trials/2 {
		t.Errorf("who ran first: %v", first)
	}
}

func TestWithSeveralPsATurnPostsOnlyOnCredit(t *testing.T) {
	var takeovers atomic.Int32
	b := unwatched(newBaton(t, 2, func() { takeovers.Add(1) }))
	turn := b.PutDown()
	if b.is(posted) || !b.PickUp(turn) {
		t.Fatal("a standby was posted without credit")
	}
	b.credit.Store(1)
	b.PutDown()
	eventually(t, "a takeover on credit", func() bool { return takeovers.Load() == 1 })
	if credit := b.credit.Load(); credit != creditPerTakeover {
		t.Errorf("credit is %d, want one spent and %d earned", credit, creditPerTakeover)
	}
}

func TestHandOverNeedsNoWatchdog(t *testing.T) {
	var taken atomic.Bool
	b := unwatched(newBaton(t, 2, func() { taken.Store(true) }))
	b.PutDown()
	b.HandOver()
	eventually(t, "a takeover", taken.Load)
}

// With real parallelism the race detector checks that the baton has one holder.
func TestBatonHasOneHolder(t *testing.T) {
	setProcs(t, 4)
	var b *Baton
	var blocked sync.WaitGroup
	done := make(chan struct{})
	turns := 0
	b = unwatched(newBaton(t, 1, func() {
		for turns < 20000 {
			blocks := turns%100 == 0
			turns++
			blocked.Add(1)
			turn := b.PutDown()
			for blocks && Turn(b.state.Load()|flags) == turn|flags {
				runtime.Gosched()
			}
			kept := b.PickUp(turn)
			blocked.Done()
			if !kept {
				return
			}
		}
		close(done)
	}))
	go b.run()
	select {
	case <-done:
	case <-time.After(giveUpAfter):
		t.Fatal("the baton was lost")
	}
	blocked.Wait()
}
