package table

import "math/bits"

// shard is one process's view of a shard. Unless they say otherwise, its methods
// need its lock.
type shard struct {
	*shardState
	table   *Table
	index   uint32
	buckets []uint32
	bounds  []int64 // see bound
}

// locate needs no lock. The top of the hash picks the shard, the bottom the bucket.
func (t *Table) locate(key []byte) (*shard, uint32) {
	hash := sipHash(&t.secret, key)
	index, _ := bits.Mul64(hash, uint64(len(t.shards)))
	return &t.shards[index], uint32(hash)
}

func (s *shard) bucketOf(hash uint32) int { return int(hash & uint32(len(s.buckets)-1)) }

// match is the outcome of a search. It is good until the shard changes.
type match struct {
	*entry // nil if the key is absent
	block  uint32
	value  cursor
	left   int64 // nanoseconds until it expires, or 0 if it does not
}

// find looks for key, and fills in m, which must be zero, if it is there. An
// expired entry is removed instead.
func (s *shard) find(m *match, hash uint32, key []byte) {
	t := s.table
	for block := s.buckets[s.bucketOf(hash)]; block != 0; block = t.entry(block).next {
		e := t.entry(block)
		if e.hash != hash || int(e.keyLen) != len(key) {
			continue
		}
		m.value = t.keyOf(block)
		if !m.value.match(key) {
			continue
		}
		if e.expires != never {
			now := t.clock()
			if e.expires <= now {
				s.remove(block)
				s.commit()
				return
			}
			m.left = e.expires - now
		}
		m.entry = e
		m.block = block
		return
	}
}

// put makes an entry from spare blocks, of which there must be enough, in place of
// the one at old, if any. It is a whole transaction.
func (s *shard) put(old uint32, e entry, key, value []byte) {
	t := s.table
	e.keyLen = uint16(len(key))
	e.valueLen = uint32(len(value))
	block := s.spare
	n := e.blocks()
	c := t.keyOf(block)
	c.write(key)
	c.write(value)

	s.set32(&s.spare, t.next(c.block))
	s.set32(&s.spareCount, s.spareCount-n)
	if old != 0 {
		s.remove(old)
	}
	bucket := s.bucketOf(e.hash)
	e.next = s.buckets[bucket]
	*t.entry(block) = e
	s.set32(&s.buckets[bucket], block)
	s.set32(&s.entries, s.entries+1)
	if e.kind == evictable {
		s.enqueue(block, e.number)
	}
	s.noteExpiry(bucket, e.expires)
	s.commit()
}

// remove turns an entry into spare blocks. The caller commits.
func (s *shard) remove(block uint32) {
	t := s.table
	e := t.entry(block)
	link := &s.buckets[s.bucketOf(e.hash)]
	for *link != block {
		link = &t.entry(*link).next
	}
	s.set32(link, e.next)
	s.set32(&s.entries, s.entries-1)
	if e.kind == evictable {
		s.dequeue(block)
	}
	s.addSpare(block, t.last(block, e.blocks()), e.blocks())
}
