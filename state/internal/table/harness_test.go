package table

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"unsafe"

	"github.com/tinehttp/tine/internal/sched"
)

var ctx = context.Background()

func zeroed(size int) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(&make([]uint64, size/8+1)[0])), size)
}

func newTable(t *testing.T, size int) *Table {
	t.Helper()
	table, err := Open(zeroed(size), -1)
	check(t, err)
	return table
}

// stopClock gives the table a clock that the test moves.
func stopClock(table *Table) *int64 {
	now := int64(1e9)
	table.clock = func() int64 { return now }
	return &now
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func keyOf(i int) []byte { return fmt.Appendf(nil, "key-%d", i) }

func set(table *Table, key, value []byte, options WriteOptions) error {
	_, err := table.Write(ctx, key, value, options)
	return err
}

func remove(table *Table, key []byte) error { return set(table, key, nil, WriteOptions{TTL: -1}) }

func has(t *testing.T, table *Table, key []byte) bool {
	t.Helper()
	_, found, err := table.Get(ctx, nil, key)
	check(t, err)
	return found
}

// fill writes keys from keyOf(first) on until the table is full, and returns how many fitted.
func fill(t *testing.T, table *Table, first, size int, options WriteOptions) int {
	t.Helper()
	value := make([]byte, size)
	for n := 0; ; n++ {
		err := set(table, keyOf(first+n), value, options)
		if errors.Is(err, ErrFull) {
			return n
		}
		check(t, err)
	}
}

// audit locks the whole table and checks every invariant of its structure, above
// all that each block is in exactly one place.
func audit(t *Table) error {
	w := t.waiter(ctx)
	for i := range t.shards {
		if err := t.shards[i].acquire(&w); err != nil {
			return err
		}
		sched.Unpin() // to wait for the next
		defer atomic.StoreUint64(&t.shards[i].lock, 0)
	}
	if t.header.pool.lock != 0 {
		return errors.New("the pool is locked")
	}
	a := auditor{table: t, seen: make([]bool, t.blockCount+1)}
	a.claim(t.next(0), t.poolFree())
	for i := range t.shards {
		a.shard(&t.shards[i])
	}
	a.require(a.claimed == t.blockCount, "blocks have leaked")
	return a.err
}

type auditor struct {
	table   *Table
	seen    []bool
	claimed uint32
	err     error
}

func (a *auditor) require(ok bool, otherwise string) bool {
	if !ok && a.err == nil {
		a.err = errors.New(otherwise)
	}
	return a.err == nil
}

func (a *auditor) claim(block, n uint32) bool {
	for range n {
		if !a.require(block != 0 && block <= a.table.blockCount && !a.seen[block], "a block is out of range or in two places") {
			break
		}
		a.seen[block] = true
		a.claimed++
		block = a.table.next(block)
	}
	return a.err == nil
}

func (a *auditor) shard(s *shard) {
	t := a.table
	a.require(s.journalLen == 0, "a transaction is open")
	a.claim(s.spare, s.spareCount)
	unqueued := map[uint32]bool{}
	entries := uint32(0)
	for bucket, block := range s.buckets {
		for ; block != 0 && a.claim(block, t.entry(block).blocks()); block = t.entry(block).next {
			e := t.entry(block)
			c := t.keyOf(block)
			key := make([]byte, e.keyLen)
			c.read(key)
			home, hash := t.locate(key)
			a.require(home == s && hash == e.hash && s.bucketOf(hash) == bucket, "an entry is in the wrong bucket")
			a.require(s.bound(s.firstLeaf()+bucket/groupBuckets) <= e.expires, "an entry expires before its bound")
			entries++
			if e.kind == evictable {
				unqueued[block] = true
			}
		}
	}
	a.require(entries == s.entries, "the count of entries is wrong")
	a.require(entries == 0 || s.spareCount >= reserve, "the reserve is short")
	for node := 1; node < s.firstLeaf(); node++ {
		a.require(s.bound(node) == min(s.bound(2*node), s.bound(2*node+1)), "a bound is not that of its children")
	}

	var older, queued uint32
	for block := s.front; block != 0 && a.require(unqueued[block], "a stranger is in the queue"); block = t.entry(block).newer {
		delete(unqueued, block)
		a.require(t.entry(block).older == older, "the queue's links disagree")
		older = block
		queued += t.entry(block).blocks()
	}
	a.require(len(unqueued) == 0 && s.back == older && s.queuedBlocks == queued, "the queue is incomplete")
	a.require(s.front == 0 || s.frontSince == t.entry(s.front).number, "the age of the front is wrong")
}
