package table

import (
	"context"
	"runtime"
	"sync/atomic"
	"time"

	"github.com/tinehttp/tine/internal/sched"
)

// MaxWait is how long one call waits for other holders before it fails with ErrBusy.
const MaxWait = 5 * time.Second

const (
	spins     = 400        // about as long as another core needs for a small operation
	poolSpins = 16 * spins // giving up on the pool costs a new start
	yields    = 16
	minSleep  = 50 * time.Microsecond
	maxSleep  = 20 * time.Millisecond

	// starvedAfter is the wait after which a caller reserves the lock. Ordinary
	// contention stays below it, since a reserved lock stands idle.
	starvedAfter = 20 * time.Millisecond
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

func (h holder) register() error {
	if h.fd < 0 {
		return nil
	}
	return lockByte(h.fd, h.ticket)
}

// hasDied reports whether the process with that ticket has ended.
func (h holder) hasDied(ticket uint64) bool {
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

// pause first yields, for a holder that is about to finish, and then sleeps, for one
// that needs this CPU. The caller holds no lock.
func (w *waiter) pause() error {
	if w.pauses < yields {
		w.pauses++
		runtime.Gosched()
		return nil
	}
	if w.since.IsZero() {
		w.since = time.Now()
	}
	if w.waited() >= w.limit {
		return ErrBusy
	}
	if err := w.ctx.Err(); err != nil {
		return err
	}
	time.Sleep(w.nextSleep())
	return nil
}

func (w *waiter) waited() time.Duration {
	if w.since.IsZero() {
		return 0
	}
	return time.Since(w.since)
}

func (w *waiter) nextSleep() time.Duration { return min(max(w.waited()/4, minSleep), maxSleep) }

// acquire gets the lock, and pins the goroutine until unlock.
func (s *shard) acquire(w *waiter) error {
	if atomic.LoadInt64(&s.reservedUntil) == 0 && s.lockFrom(0) {
		return nil
	}
	for !s.contend(w) {
		if err := w.pause(); err != nil {
			return err
		}
	}
	return nil
}

// contend makes one try for the lock. A process that copies large values in a loop frees
// the lock only briefly, and a sleeping caller would always miss that. So a starved caller
// reserves the lock until its next try, and other callers leave it alone.
func (s *shard) contend(w *waiter) bool {
	isStarved := w.waited() >= starvedAfter
	until := atomic.LoadInt64(&s.reservedUntil)
	if until != 0 && !isStarved && s.table.clock() < until {
		return false
	}
	if s.tryAcquire() || s.takeOver() {
		atomic.CompareAndSwapInt64(&s.reservedUntil, until, 0)
		return true
	}
	if isStarved {
		atomic.StoreInt64(&s.reservedUntil, s.table.clock()+int64(2*w.nextSleep()))
	}
	return false
}

// lockFrom gets the lock if that ticket has it. Zero stands for a free lock.
func (s *shard) lockFrom(ticket uint64) bool {
	sched.Pin()
	if atomic.CompareAndSwapUint64(&s.lock, ticket, s.table.self.ticket) {
		return true
	}
	sched.Unpin()
	return false
}

func (s *shard) unlock() {
	atomic.StoreUint64(&s.lock, 0)
	sched.Unpin()
}

// tryAcquire gets the lock if it is free or soon freed. The caller may hold another.
func (s *shard) tryAcquire() bool {
	for range spins {
		if atomic.LoadUint64(&s.lock) == 0 && s.lockFrom(0) {
			return true
		}
	}
	return false
}

// takeOver gets the lock if its holder is dead, and undoes what that left unfinished.
// If this process dies meanwhile, the next one starts again. It asks the kernel, so
// the caller holds no lock.
func (s *shard) takeOver() bool {
	ticket := atomic.LoadUint64(&s.lock)
	if !s.table.self.hasDied(ticket) || !s.lockFrom(ticket) {
		return false
	}
	s.rollBack()
	atomic.CompareAndSwapUint32(&s.table.header.pool.lock, s.index+1, 0)
	atomic.AddUint64(&s.takeovers, 1)
	return true
}

// takeOverAll frees the locks that dead processes hold, and reports whether there were
// any.
func (t *Table) takeOverAll() (found bool) {
	for i := range t.shards {
		if s := &t.shards[i]; s.takeOver() {
			s.unlock()
			found = true
		}
	}
	return found
}

// tryAcquirePool locks the pool on behalf of s, whose journal then records changes to it.
func (s *shard) tryAcquirePool() bool {
	lock := &s.table.header.pool.lock
	for range poolSpins {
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
