package limit

import (
	"sync"
	"time"
)

const (
	// A client is slow once it has fallen slowLag behind a rate that would move, within
	// turnover, as many bytes as its request holds.
	slowLag  = 750 * time.Millisecond
	turnover = 30 * time.Second

	// ProgressInterval is how often a wait that can be evicted should end to report its
	// progress, or it looks like a stall.
	ProgressInterval = 500 * time.Millisecond
)

// An Interrupter ends a wait for a client.
type Interrupter interface {
	// Interrupt is called on a goroutine of its own, and Wait.End waits for it.
	Interrupt()
}

// A Wait is a time in which a request waits for its client to send or to read. Only then
// can it be evicted: its memory is sure to come free, and the delay is the client's. The zero
// value is ready for use, by one goroutine at a time.
type Wait struct {
	reservation *Reservation // nil if the wait is not listed
	interrupter Interrupter
	interrupted sync.WaitGroup

	// These are guarded by Budget.mu.
	index   int // in Budget.waits
	began   time.Time
	evicted bool
}

// Contested reports whether r's request holds anything that another could want.
func (r *Reservation) Contested() bool { return r.handler.Load() || r.account.held.Load() > Allowance }

// Begin starts a wait of the request that holds r. From now on until its release, r holds
// at least unsent bytes for its response, whatever the limit: if that overfills the budget,
// requests are evicted, and this one may be the first. Begin reports whether the request
// holds anything that another could want.
func (w *Wait) Begin(r *Reservation, unsent int64, interrupter Interrupter) (evictable bool) {
	if (!r.handler.Load() && r.account.held.Load()+unsent <= Allowance) || r.closed.Load() {
		return false
	}
	b := r.account.lock()
	defer b.mu.Unlock()
	if unsent > 0 {
		b.endDraft(r)
	}
	b.chargeUnsent(r, unsent)
	w.reservation, w.interrupter, w.began = r, interrupter, time.Now()
	w.index, r.wait = len(b.waits), w
	b.waits = append(b.waits, w)
	b.trim(w)
	return true
}

// End follows each Begin, with the bytes that have moved. If it reports an eviction, the
// request must fail and release its memory.
func (w *Wait) End(moved int64) (evicted bool) {
	return w.reservation != nil && w.end(moved)
}

func (w *Wait) end(moved int64) (evicted bool) {
	r := w.reservation
	b := r.Budget()
	b.mu.Lock()
	evicted = w.evicted
	if !evicted {
		b.unlist(w)
	}
	moved += r.moved.Swap(0)
	earned := float64(turnover) * min(float64(moved)/float64(max(r.Held(), Allowance)), 1)
	r.lag = max(w.lagAt(time.Now())-time.Duration(earned), 0)
	w.evicted = false
	b.mu.Unlock()

	w.interrupted.Wait()
	w.reservation, w.interrupter = nil, nil
	return evicted
}

// NoteProgress credits the next wait with n bytes that have moved without one.
func (r *Reservation) NoteProgress(n int64) {
	if r.known.Load() {
		r.moved.Add(n)
	}
}

// lagAt needs Budget.mu, as do the methods below.
func (w *Wait) lagAt(now time.Time) time.Duration { return w.reservation.lag + now.Sub(w.began) }

func (b *Budget) unlist(w *Wait) {
	last := len(b.waits) - 1
	b.waits[w.index] = b.waits[last]
	b.waits[w.index].index = w.index
	b.waits[last] = nil
	b.waits = b.waits[:last]
	if r := w.reservation; r.wait == w {
		r.wait = nil
	}
}

// evict has w's request fail. The interrupt may take locks that the caller holds.
func (b *Budget) evict(w *Wait) {
	r := w.reservation
	b.unlist(w)
	w.evicted = true
	freeing := memory.shareOf(r).own
	b.freeing += freeing - r.freeing
	r.freeing = freeing
	w.interrupted.Go(w.interrupter.Interrupt)
}
