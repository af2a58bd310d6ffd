package nethttp

import (
	"sync"
	"time"
)

// flushDelay is how long buffered output waits for its handler to return or to flush. The
// wait may be up to twice as long.
const flushDelay = 20 * time.Millisecond

// A flushTimer flushes the output of a slow handler. Most handlers return at once, so the
// timer is pooled and left running: they cost no allocation and no timer operation.
type flushTimer struct {
	mu      sync.Mutex
	timer   *time.Timer
	running bool
	writer  *responseWriter // nil while in the pool
	overdue bool            // writer has waited since the timer was set
}

var flushTimers = sync.Pool{New: func() any { return new(flushTimer) }}

func startFlushTimer(w *responseWriter) *flushTimer {
	t := flushTimers.Get().(*flushTimer)
	t.mu.Lock()
	defer t.mu.Unlock()
	t.writer = w
	t.overdue = !t.running
	switch {
	case t.timer == nil:
		t.timer = time.AfterFunc(flushDelay, t.expire)
	case !t.running:
		t.timer.Reset(flushDelay)
	}
	t.running = true
	return t
}

// release gives t back. Its writer may still get one call of flushLate.
func (t *flushTimer) release() {
	t.mu.Lock()
	t.writer = nil
	t.mu.Unlock()
	flushTimers.Put(t)
}

func (t *flushTimer) expire() {
	if w := t.due(); w != nil {
		w.flushLate()
	}
}

// due returns the writer if it has waited long enough. Otherwise it restarts the timer.
func (t *flushTimer) due() *responseWriter {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.writer == nil || t.overdue {
		t.running = false
		return t.writer
	}
	t.overdue = true
	t.timer.Reset(flushDelay)
	return nil
}
