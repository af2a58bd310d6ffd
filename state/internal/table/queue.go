package table

import "sync/atomic"

// Each shard queues its evictable entries by age. Together the queues implement CLOCK
// eviction: the oldest front entry of all is removed, unless it has been read since it was
// queued. In that case it is queued again. So a read only sets a flag.

func (s *shard) enqueue(block uint32, now int64) {
	e := s.table.entry(block)
	s.set64(&e.number, now)
	s.set32(&e.older, s.back)
	if s.back == 0 {
		s.setFront(block)
	} else {
		s.set32(&s.table.entry(s.back).newer, block)
	}
	s.set32(&s.back, block)
	s.set32(&s.queuedBlocks, s.queuedBlocks+e.blocks())
}

func (s *shard) dequeue(block uint32) {
	e := s.table.entry(block)
	if e.older == 0 {
		s.setFront(e.newer)
	} else {
		s.set32(&s.table.entry(e.older).newer, e.newer)
	}
	if e.newer == 0 {
		s.set32(&s.back, e.older)
	} else {
		s.set32(&s.table.entry(e.newer).older, e.older)
		s.set32(&e.newer, 0)
	}
	s.set32(&s.queuedBlocks, s.queuedBlocks-e.blocks())
}

func (s *shard) setFront(block uint32) {
	s.set32(&s.front, block)
	if block != 0 {
		s.set64(&s.frontSince, s.table.entry(block).number)
	}
}

// evict takes one step of the CLOCK, and reports whether that removed an entry.
func (s *shard) evict(now int64, skipRead bool) bool {
	block := s.front
	if block == 0 {
		return false
	}
	if e := s.table.entry(block); e.wasRead && skipRead {
		e.wasRead = false
		s.dequeue(block)
		s.enqueue(block, now)
		s.commit()
		return false
	}
	s.remove(block)
	s.commit()
	atomic.AddUint64(&s.evictions, 1)
	return true
}
