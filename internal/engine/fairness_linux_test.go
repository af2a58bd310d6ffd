package engine

import (
	"io"
	"os"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tinehttp/tine/internal/limit"
)

// These tests count steps and not time, so that a slow machine does not fail them.

func spin(d time.Duration) {
	for start := time.Now(); time.Since(start) < d; {
		continue
	}
}

func TestCeaselessClientStarvesNobody(t *testing.T) {
	const flood = 50000
	var reads, readsBeforeOther atomic.Int64
	ready := make(chan struct{})
	var sendOther func()
	dial := startEcho(t, 1, func(c *Conn, in []byte) {
		if string(in) == "other" {
			readsBeforeOther.Store(reads.Load())
			return
		}
		<-ready
		sendOther()
		for one := make([]byte, 1); reads.Add(1) <= flood; {
			_, _ = c.Read(one)
		}
	})
	hog, other := dial(), dial()
	sendOther = func() { _, _ = io.WriteString(other, "other") }
	if _, err := hog.Write(make([]byte, 64+flood)); err != nil {
		t.Fatal(err)
	}
	close(ready)
	if _, err := io.ReadFull(other, make([]byte, len("other"))); err != nil {
		t.Fatal(err)
	}
	if n := readsBeforeOther.Load(); n > 10*maxBurst {
		t.Errorf("the other client waited for %d reads", n)
	}
}

// restless always has more to do, and never blocks.
type restless struct {
	conn *Conn
	step func()
}

func (r *restless) OnReadable(any) (limit.Instant, bool) {
	r.step()
	r.conn.loop.enqueue(r.conn)
	_, err := r.conn.TryRead(make([]byte, 1))
	return 0, err == nil
}

func TestBusyLoopLetsTheRuntimePollTheNetwork(t *testing.T) {
	const step = 100 * time.Microsecond
	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer r.Close()
	defer w.Close()
	var steps, sentAt atomic.Int64
	var wanted atomic.Bool
	start(t, 1, func(c *Conn) Protocol {
		return &restless{c, func() {
			if now := steps.Add(1); wanted.Swap(false) {
				sentAt.Store(now)
				_, _ = w.Write([]byte{0})
			}
			spin(step)
		}}
	})()
	var waits []int64
	for range 21 {
		wanted.Store(true)
		if _, err := r.Read(make([]byte, 1)); err != nil {
			t.Fatal(err)
		}
		waits = append(waits, steps.Load()-sentAt.Load())
	}
	// Left to itself, the runtime takes 10 ms or more.
	if slices.Sort(waits); waits[len(waits)/4] > int64(6*time.Millisecond/step) {
		t.Errorf("replies waited for %v steps of %v", waits, step)
	}
}

func TestWatchdogTellsSlowTurnsFromFastOnes(t *testing.T) {
	for name, c := range map[string]struct {
		before, after uint64
		slow          bool
	}{
		"stuck":              {1, 1, true},
		"blocking briefly":   {1, 11, true},
		"busy":               {1, 1 + 2e9, false},
		"caught in one turn": {2, 5, false},
		"idle":               {2, 2, false},
	} {
		l := new(loop)
		l.baton.turn.Store(c.after)
		l.baton.posted.Store(true) // so that no standby starts
		w := &watchdog{clock: clock, loops: []*loop{l}, seen: []uint64{c.before}, lookedAt: clock.Now() - watchPeriod, timer: time.NewTimer(0)}
		if w.look(); (l.baton.credit.Load() > 0) != c.slow {
			t.Errorf("%s: credit is %d", name, l.baton.credit.Load())
		}
	}
}
