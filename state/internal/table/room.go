package table

import (
	"errors"
	"sync/atomic"
)

const (
	// maxReprieves bounds the search for an unread entry when nearly all were read.
	maxReprieves = 256
	// checkEvery is how many steps gather takes between looks at the waiter.
	checkEvery = 1024
)

// errContended says that the room is in shards that others hold. To wait for them
// while holding one's own could deadlock.
var errContended = errors.New("contended")

// gather brings the shard's spares up to need: from the pool, then from other
// shards' spares and expired entries, and last by eviction. It may remove entries
// of this shard too. It keeps the lock throughout, so that small writers cannot
// take what it frees faster than a large one collects it.
func (s *shard) gather(w *waiter, need uint32) error {
	t := s.table
	var busy uint64 // the shards that could not be locked
	reprieves := 0
	for step := 1; s.spareCount < need; step++ {
		if step%checkEvery == 0 {
			if _, err := w.check(); err != nil {
				return err
			}
		}
		if t.poolFree() > 0 {
			if err := s.borrow(w, need-s.spareCount); err != nil {
				return err
			}
			continue
		}

		now := t.clock()
		donor, mustEvict := s.chooseDonor(now, need-s.spareCount, busy)
		switch {
		case donor == nil && busy != 0:
			return errContended
		case donor == nil && !t.rescueAll() && t.poolFree() == 0:
			atomic.AddUint64(&s.refusals, 1)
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
				// Wait for the pool in our own name, so that only one shard stands still.
				if err := s.borrow(w, need-s.spareCount); err != nil {
					return err
				}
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

// rescueAll undoes the transactions of the dead, which can hide blocks from a
// survey, and reports whether there were any.
func (t *Table) rescueAll() (found bool) {
	for i := range t.shards {
		if s := &t.shards[i]; atomic.LoadUint32(&s.journalLen) != 0 && s.rescue() {
			found = true
		}
	}
	return found
}
