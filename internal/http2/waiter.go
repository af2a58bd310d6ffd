package http2

import (
	"sync"
	"time"
)

// A waiter is a condition variable with a deadline, for one goroutine.
type waiter struct {
	poked    chan struct{}
	deadline time.Time // zero means none
	fixed    bool      // propose leaves it alone
	timer    *time.Timer
}

func (w *waiter) propose(deadline time.Time) {
	if !w.fixed {
		w.deadline = deadline
	}
}

func (w *waiter) poke() {
	select {
	case w.poked <- struct{}{}:
	default:
	}
}

// await lets go of mu until something may have changed. It reports false, at once, if
// the deadline has passed.
func (w *waiter) await(mu *sync.Mutex) bool {
	if !w.deadline.IsZero() {
		left := time.Until(w.deadline)
		if left <= 0 {
			return false
		}
		if w.timer == nil {
			w.timer = time.AfterFunc(left, w.poke)
		} else {
			w.timer.Reset(left)
		}
		defer w.timer.Stop()
	}
	mu.Unlock()
	<-w.poked
	mu.Lock()
	return true
}
