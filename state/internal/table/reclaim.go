package table

import (
	"errors"
	"sync/atomic"
)

const (
	// maxSecondChances bounds the search for an unread entry when nearly all were read.
	maxSecondChances = 256
	// maxSteps bounds one hold of the lock by collectSpares, to about a tenth of a second.
	// What it has freed by then waits in the pool.
	maxSteps = 1 << 16
)

// errContended says that others hold the pool, or the shards that have the room.
// Nobody waits while holding a lock: it would hold up others, and could deadlock.
var errContended = errors.New("contended")

// collectSpares brings the shard's spares up to need: from the pool, then from other
// shards' spares and expired entries, and last by eviction. It may remove entries
// of this shard too. It keeps the lock meanwhile, so that small writers cannot
// take what it frees faster than a large one collects it.
func (s *shard) collectSpares(need uint32) error {
	t := s.table
	var busy uint64 // the shards that could not be locked
	secondChances := 0
	for step := 1; s.spareCount < need; step++ {
		if step > maxSteps {
			return errContended
		}
		if t.poolFree() > 0 {
			if !s.borrow(need - s.spareCount) {
				return errContended
			}
			continue
		}

		now := t.clock()
		victim, mustEvict := s.chooseVictim(now, need-s.spareCount, busy)
		switch {
		case victim == nil && busy != 0:
			return errContended
		case victim == nil && t.poolFree() == 0:
			return ErrFull
		case victim == nil:
			continue
		case victim != s && !victim.tryAcquire():
			busy |= 1 << victim.index
			continue
		}

		switch {
		case victim.due(now):
			victim.sweep(now)
		case mustEvict && victim.evict(now, secondChances < maxSecondChances):
			secondChances = 0
		case mustEvict:
			secondChances++
		}
		if victim != s {
			returned := victim.returnSurplus()
			victim.unlock()
			if !returned {
				return errContended
			}
		}
	}
	return nil
}

// chooseVictim scans the shards, without their locks, for the one that should give up
// blocks next. It returns nil if none can, or if evicting everything would not free the
// missing blocks.
func (s *shard) chooseVictim(now int64, missing uint32, busy uint64) (victim *shard, mustEvict bool) {
	shards := s.table.shards
	oldest := int64(never)
	evictable := uint32(0)
	for i := range shards {
		other := &shards[(int(s.index)+i)&(len(shards)-1)]
		queued := atomic.LoadUint32(&other.queuedBlocks)
		evictable += queued
		if busy&(1<<other.index) != 0 {
			continue
		}
		if other.due(now) || other != s && other.surplus() > 0 {
			return other, false
		}
		if since := atomic.LoadInt64(&other.frontSince); queued > 0 && since < oldest {
			victim = other
			oldest = since
		}
	}
	if evictable < missing {
		return nil, false
	}
	return victim, true
}

// afterFailure runs once a failed write has released the shard. It returns nil if the
// write should start again. A dead process may hold locks, and so hide free blocks from
// chooseVictim.
func (s *shard) afterFailure(w *waiter, err error) error {
	isFull := errors.Is(err, ErrFull)
	switch {
	case !isFull && !errors.Is(err, errContended):
		return err
	case s.table.takeOverAll():
		return nil
	case isFull:
		atomic.AddUint64(&s.refusals, 1)
		return err
	}
	return w.pause()
}

// isMostlyFull reports whether entries that cannot be evicted take over three quarters
// of the blocks. It needs no lock.
func (t *Table) isMostlyFull() bool {
	available := t.poolFree()
	floor := t.blockCount / 4
	for i := 0; i < len(t.shards) && available < floor; i++ {
		s := &t.shards[i]
		available += s.surplus() + atomic.LoadUint32(&s.queuedBlocks)
	}
	return available < floor
}
