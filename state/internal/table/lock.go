package table

import (
	"context"
	"runtime"
	"sync/atomic"
	"time"
)

// MaxWait is how long one call waits for other holders before it fails with ErrBusy.
const MaxWait = 5 * time.Second

const (
	spins    = 400 // about as long as another core needs for a small operation
	yields   = 16
	minSleep = 50 * time.Microsecond
	maxSleep = 20 * time.Millisecond
)

// holder is this process as the owner of locks.
//
// Its ticket is never given out again. It keeps a POSIX record lock on the byte of
// the file at that offset, which the kernel drops once the last thread has ended.
// That tells dead from merely stopped, with no master and no process id involved.
// The kernel also drops it if the process closes any descriptor of the file.
type holder struct {
	fd     int
	ticket uint64
}

func (h holder) announce() error {
	if h.fd < 0 {
		return nil
	}
	return lockByte(h.fd, h.ticket)
}

// outlived reports whether the process with that ticket has ended.
func (h holder) outlived(ticket uint64) bool {
	return ticket != 0 && ticket != h.ticket && h.fd >= 0 && byteIsFree(h.fd, ticket)
}

// waiter paces and bounds all the waiting of one call.
type waiter struct {
	ctx    context.Context
	limit  time.Duration
	pauses int
	since  time.Time // the end of the yields
}

func (t *Table) waiter(ctx context.Context) waiter { return waiter{ctx: ctx, limit: t.maxWait} }

// pause first yields, for a holder that is a preempted goroutine of this process,
// and then sleeps, for one that needs this CPU.
func (w *waiter) pause() error {
	if w.pauses < yields {
		w.pauses++
		runtime.Gosched()
		return nil
	}
	waited, err := w.check()
	if err == nil {
		time.Sleep(min(max(waited/4, minSleep), maxSleep))
	}
	return err
}

// check returns how long the call has waited, and an error if it must give up.
func (w *waiter) check() (time.Duration, error) {
	if w.since.IsZero() {
		w.since = time.Now()
		return 0, nil
	}
	waited := time.Since(w.since)
	if waited >= w.limit {
		return waited, ErrBusy
	}
	return waited, w.ctx.Err()
}

func (s *shard) acquire(w *waiter) error {
	if atomic.CompareAndSwapUint64(&s.lock, 0, s.table.self.ticket) {
		return nil
	}
	for !s.tryAcquire() {
		if err := w.pause(); err != nil {
			return err
		}
	}
	return nil
}

// tryAcquire gets the lock if it is free, soon freed, or held by the dead.
func (s *shard) tryAcquire() bool {
	for range spins {
		if atomic.LoadUint64(&s.lock) == 0 && atomic.CompareAndSwapUint64(&s.lock, 0, s.table.self.ticket) {
			return true
		}
	}
	return s.takeOver()
}

// takeOver gets the lock if its holder is dead, and undoes what that left unfinished.
// If this process dies meanwhile, the next one starts again.
func (s *shard) takeOver() bool {
	self, ticket := s.table.self, atomic.LoadUint64(&s.lock)
	if !self.outlived(ticket) || !atomic.CompareAndSwapUint64(&s.lock, ticket, self.ticket) {
		return false
	}
	s.rollBack()
	atomic.CompareAndSwapUint32(&s.table.header.pool.lock, s.index+1, 0)
	atomic.AddUint64(&s.takeovers, 1)
	return true
}

// rescue frees the lock if its holder is dead, and reports whether it was.
func (s *shard) rescue() bool {
	if !s.takeOver() {
		return false
	}
	s.unlock()
	return true
}

func (s *shard) unlock() { atomic.StoreUint64(&s.lock, 0) }

// acquirePool locks the pool in the name of s, whose journal then covers it.
// The holder of the pool waits for nothing, so this cannot deadlock.
func (s *shard) acquirePool(w *waiter) error {
	for !s.tryAcquirePool() {
		holding := atomic.LoadUint32(&s.table.header.pool.lock)
		if holding != 0 && s.table.shards[holding-1].rescue() {
			continue
		}
		if err := w.pause(); err != nil {
			return err
		}
	}
	return nil
}

func (s *shard) tryAcquirePool() bool {
	lock := &s.table.header.pool.lock
	for range spins {
		if atomic.LoadUint32(lock) == 0 && atomic.CompareAndSwapUint32(lock, 0, s.index+1) {
			return true
		}
	}
	return false
}

// releasePool commits first: once others have changed the pool, nothing can be undone.
func (s *shard) releasePool() {
	s.commit()
	atomic.StoreUint32(&s.table.header.pool.lock, 0)
}
