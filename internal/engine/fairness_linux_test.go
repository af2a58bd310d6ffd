package engine

import (
	"io"
	"os"
	"slices"
	"sync/atomic"
	"testing"
	"time"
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

func (r *restless) Serve() (time.Time, bool) {
	r.step()
	r.conn.loop.enqueue(r.conn)
	_, err := r.conn.TryRead(make([]byte, 1))
	return time.Time{}, err == nil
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
	start(t, 1, func(c *Conn) Session {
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

func TestBriefBlocksOverlapWithSeveralPs(t *testing.T) {
	calls := make(chan struct{})
	var inside atomic.Int32
	go func() { // a backend that answers well within the watchdog's period
		for range calls {
			spin(100 * time.Microsecond)
		}
	}()
	defer close(calls)
	var seen atomic.Bool
	dial := startEcho(t, 2, func(*Conn, []byte) {
		if inside.Add(1) > 2 {
			seen.Store(true)
		}
		calls <- struct{}{}
		inside.Add(-1)
	})
	results := make(chan error)
	for range 16 {
		conn := dial()
		go func() {
			var err error
			for err == nil && !seen.Load() {
				err = roundTrip(conn, "a")
			}
			results <- err
		}()
	}
	for range 16 {
		if err := <-results; err != nil {
			t.Errorf("no more handlers ran at once than there are loops: %v", err)
		}
	}
}
