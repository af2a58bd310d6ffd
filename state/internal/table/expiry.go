package table

import "sync/atomic"

// A shard's bounds are a binary tree that finds expired entries without a scan.
// Node 1 is the root, the children of node i are 2i and 2i+1, and each leaf stands
// for a group of buckets. Nothing under a node expires before the node's bound.
// Removing an entry leaves the bounds too low, which costs one idle sweep.

// bound needs no lock. Bounds are stored so that zero means never.
func (s *shard) bound(node int) int64 { return atomic.LoadInt64(s.boundWord(node)) ^ never }

func (s *shard) boundWord(node int) *int64 {
	if node == 1 {
		return &s.rootBound
	}
	return &s.bounds[node]
}

// due reports whether an entry may have expired. It needs no lock.
func (s *shard) due(now int64) bool { return s.bound(1) <= now }

func (s *shard) firstLeaf() int { return len(s.bounds) / 2 }

func (s *shard) noteExpiry(bucket int, expires int64) {
	if leaf := s.firstLeaf() + bucket/groupBuckets; expires < s.bound(leaf) {
		s.setBound(leaf, expires)
	}
}

func (s *shard) setBound(leaf int, bound int64) {
	for node := leaf; node > 0 && s.bound(node) != bound; node /= 2 {
		s.set64(s.boundWord(node), bound^never)
		bound = min(bound, s.bound(node^1))
	}
}

// sweep removes the expired entries of the group with the lowest bound.
func (s *shard) sweep(now int64) {
	node := 1
	for node < s.firstLeaf() {
		node *= 2
		if s.bound(node+1) < s.bound(node) {
			node++
		}
	}
	earliest := int64(never)
	for _, block := range s.buckets[(node-s.firstLeaf())*groupBuckets:][:groupBuckets] {
		for block != 0 {
			e := s.table.entry(block)
			next := e.next
			if e.expires <= now {
				s.remove(block)
				s.commit()
			} else {
				earliest = min(earliest, e.expires)
			}
			block = next
		}
	}
	s.setBound(node, earliest)
	s.commit()
}
