package table

import "sync/atomic"

// Free blocks are in the pool or among a shard's spares. The spares save most writes from
// locking the pool.
const (
	// reserve is how many spares a shard keeps even in a full table. A new value is
	// written before the old one is freed, so they let small entries be replaced.
	reserve = 32
	// batch is how many blocks a shard borrows ahead of need.
	batch = 16
)

// poolFree needs no lock.
func (t *Table) poolFree() uint32 { return t.blockCount - atomic.LoadUint32(&t.header.pool.lent) }

// surplus returns how many spares the shard can give up. It needs no lock.
func (s *shard) surplus() uint32 { return max(atomic.LoadUint32(&s.spareCount), reserve) - reserve }

func (s *shard) addSpare(first, last, n uint32) {
	s.setNext(last, s.spare)
	s.set32(&s.spare, first)
	s.set32(&s.spareCount, s.spareCount+n)
}

// borrow moves n blocks from the pool to the spares, or as many as there are.
// If the pool is busy, it reports false.
func (s *shard) borrow(n uint32) bool {
	if !s.tryAcquirePool() {
		return false
	}
	t := s.table
	free := t.poolFree()
	// Borrow ahead only if there is plenty. Otherwise another shard would have to take it
	// back.
	if free > n+batch*uint32(len(t.shards)) {
		n += batch
	}
	n = min(n, free)
	if n > 0 {
		first := t.next(0)
		last := t.last(first, n)
		s.setNext(0, t.next(last))
		s.set32(&t.header.pool.lent, t.header.pool.lent+n)
		s.addSpare(first, last, n)
	}
	s.releasePool()
	return true
}

// returnSurplus moves the surplus to the pool. If that is busy, it reports false.
func (s *shard) returnSurplus() bool {
	n := s.surplus()
	if n == 0 {
		return true
	}
	t := s.table
	first := s.spare
	last := t.last(first, n)
	if !s.tryAcquirePool() {
		return false
	}
	s.set32(&s.spare, t.next(last))
	s.set32(&s.spareCount, s.spareCount-n)
	s.setNext(last, t.next(0))
	s.setNext(0, first)
	s.set32(&t.header.pool.lent, t.header.pool.lent-n)
	s.releasePool()
	return true
}

// release ends an operation and unlocks the shard. If the surplus cannot be returned now,
// collectSpares can still take it.
func (s *shard) release() {
	if s.spareCount > reserve+2*batch {
		s.returnSurplus()
	}
	s.unlock()
}
