package table

import (
	"errors"
	"sync/atomic"
)

const (
	// maxReprieves bounds the search for an unread entry when nearly all were read.
	maxReprieves = 256
	// maxSteps bounds one hold of the lock by gather, to about a tenth of a second.
	// What it has freed by then waits in the pool.
	maxSteps = 1 << 16
)

// errContended says that others hold the pool, or the shards that have the room.
// Nobody waits while holding a lock: it would hold up others, and could deadlock.
var errContended = errors.New("contended")

// gather brings the shard's spares up to need: from the pool, then from other
// shards' spares and expired entries, and last by eviction. It may remove entries
// of this shard too. It keeps the lock meanwhile, so that small writers cannot
// take what it frees faster than a large one collects it.
func (s *shard) gather(need uint32) error {
	t := s.table
	var busy uint64 // the shards that could not be locked
	reprieves := 0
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
		donor, mustEvict := s.chooseDonor(now, need-s.spareCount, busy)
		switch {
		case donor == nil && busy != 0:
			return errContended
		case donor == nil && t.poolFree() == 0:
			return ErrFull
		case donor == nil:
			continue
		case donor != s && !donor.tryAcquire():
			busy |= 1 << donor.index
			continue
		}

		switch {
		case donor.due(now):
			donor.sweep(now)
		case mustEvict && donor.evict(now, reprieves < maxReprieves):
			reprieves = 0
		case mustEvict:
			reprieves++
		}
		if donor != s {
			repaid := donor.repay()
			donor.unlock()
			if !repaid {
				return errContended
			}
		}
	}
	return nil
}

// chooseDonor surveys the shards, without their locks, for the one that should give
// up blocks next. It returns nil if none can, or if evicting everything would not
// yield what is missing.
func (s *shard) chooseDonor(now int64, missing uint32, busy uint64) (donor *shard, mustEvict bool) {
	shards := s.table.shards
	oldest, evictable := int64(never), uint32(0)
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
			donor, oldest = other, since
		}
	}
	if evictable < missing {
		return nil, false
	}
	return donor, true
}

// afterFailure runs once a failed write has released the shard. It returns nil if the
// write is to start again. The dead can hold locks, and hide blocks from a survey.
func (s *shard) afterFailure(w *waiter, err error) error {
	isFull := errors.Is(err, ErrFull)
	switch {
	case !isFull && !errors.Is(err, errContended):
		return err
	case s.table.rescueAll():
		return nil
	case isFull:
		atomic.AddUint64(&s.refusals, 1)
		return err
	}
	return w.pause()
}

// isCrowded reports whether entries that cannot be evicted take over three quarters
// of the blocks. It needs no lock.
func (t *Table) isCrowded() bool {
	available, floor := t.poolFree(), t.blockCount/4
	for i := 0; i < len(t.shards) && available < floor; i++ {
		s := &t.shards[i]
		available += s.surplus() + atomic.LoadUint32(&s.queuedBlocks)
	}
	return available < floor
}
