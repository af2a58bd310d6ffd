package table

import (
	"math"
	"math/bits"
	"unsafe"
)

// This file is the stored format, with the hash, the clock and the lock protocol.
// Processes of different releases use one table at once, so none of it may change
// without a new version. In memory, in this order and the machine's byte order:
//
//	header
//	shardState   for each shard
//	bounds       for each shard, 2 for each group of buckets
//	buckets      for each shard, the first block of each bucket's first entry
//	links        for each block
//	blocks
//
// Blocks are numbered from 1, and 0 means none. The structs spell out their
// padding, so that 32-bit and 64-bit programs agree.
const (
	version      = 1
	versionShift = 48
	magic        = 't' | 'i'<<8 | 'n'<<16 | 'e'<<24 | 'k'<<32 | 'v'<<40
	magicMask    = 1<<versionShift - 1
	format       = magic | version<<versionShift

	blockSize     = 128
	groupBuckets  = 8
	maxShards     = 64 // a set of shards fits in a word
	minShardBytes = 256 << 10

	// journalSize is about twice what a transaction needs: 20 words to replace an
	// entry, and 21 for a path through the bounds of the largest table.
	journalSize = 80
)

type header struct {
	format  uint64
	size    uint64
	secret  [2]uint64 // the key of the hash
	tickets uint64    // the last one given out
	_       [88]byte
	pool    pool
}

// pool is the blocks that no shard has. They form a list that starts after block 0.
type pool struct {
	lock uint32 // the holding shard's index + 1
	lent uint32 // how many blocks the shards have
	_    [120]byte
}

type shardState struct {
	lock       uint64 // the holder's ticket
	journalLen uint32
	spare      uint32 // the first of the free blocks that this shard keeps
	front      uint32 // of the eviction queue
	back       uint32
	entries    uint32
	_          uint32
	evictions  uint64
	refusals   uint64
	takeovers  uint64
	// reservedUntil keeps the lock for callers that have waited long; 0 is no reservation.
	// It is only a hint, which a process of version 1 is free to ignore.
	reservedUntil int64
	_             [64]byte

	// Writers in search of room read these without the lock, so they have a cache
	// line of their own.
	spareCount   uint32
	queuedBlocks uint32 // in the eviction queue
	frontSince   int64  // when the front entry joined the queue
	rootBound    int64  // node 1 of the bounds
	_            [104]byte

	journal [journalSize]undo
}

// undo records what a word held before the transaction changed it.
type undo struct {
	place uint64 // the word's offset in memory, plus 1 if it has 64 bits
	old   int64
}

// An entry starts the first block of a chain. The key follows it, and then the value.
type entry struct {
	expires      int64
	number       int64  // a counter's value, or when an evictable entry joined the queue
	hash         uint32 // the low half
	next         uint32 // in the bucket
	older, newer uint32 // in the eviction queue
	valueLen     uint32 // 0 for a counter
	keyLen       uint16
	kind         kind
	wasRead      bool // since it joined the queue; only a hint, so not in the journal
}

const entrySize = int(unsafe.Sizeof(entry{}))

type kind uint8

const (
	kept kind = iota
	evictable
	counter
)

// never is the expiry of an entry that has none.
const never = math.MaxInt64

// geometry follows from the size of the memory alone.
type geometry struct {
	shardCount  int
	bucketCount int // in each shard
	blockCount  uint32

	shardsAt, boundsAt, bucketsAt, linksAt, blocksAt int
}

func geometryOf(size int) geometry {
	var g geometry
	g.shardCount = min(powerOfTwoIn(size/minShardBytes), maxShards)
	g.bucketCount = powerOfTwoIn(size / blockSize / g.shardCount)
	g.shardsAt = int(unsafe.Sizeof(header{}))
	g.boundsAt = g.shardsAt + g.shardCount*int(unsafe.Sizeof(shardState{}))
	g.bucketsAt = g.boundsAt + g.shardCount*g.boundCount()*8
	g.linksAt = g.bucketsAt + g.shardCount*g.bucketCount*4
	slots := (size - g.linksAt - blockSize) / (blockSize + 4) // block 0 among them
	g.blocksAt = (g.linksAt + slots*4 + blockSize - 1) / blockSize * blockSize
	g.blockCount = uint32(slots - 1)
	return g
}

func (g *geometry) boundCount() int { return 2 * g.bucketCount / groupBuckets }

// powerOfTwoIn returns the largest power of two that is at most n, and 1 for 0.
func powerOfTwoIn(n int) int { return 1 << (bits.Len(uint(n|1)) - 1) }

// mapSections points the table's slices at their parts of the memory.
func (t *Table) mapSections() {
	t.geometry = geometryOf(len(t.memory))
	states := array[shardState](t.memory, t.shardsAt, t.shardCount)
	bounds := array[int64](t.memory, t.boundsAt, t.shardCount*t.boundCount())
	buckets := array[uint32](t.memory, t.bucketsAt, t.shardCount*t.bucketCount)
	t.links = array[uint32](t.memory, t.linksAt, int(t.blockCount)+1)
	t.blocks = t.memory[t.blocksAt:][:len(t.links)*blockSize]
	t.shards = make([]shard, t.shardCount)
	for i := range t.shards {
		t.shards[i] = shard{
			shardState: &states[i],
			table:      t,
			index:      uint32(i),
			bounds:     bounds[i*t.boundCount():][:t.boundCount()],
			buckets:    buckets[i*t.bucketCount:][:t.bucketCount],
		}
	}
}

// The casts below are sound because no stored type holds a pointer, and every
// offset is a multiple of its type's alignment.

func at[T any](memory []byte, offset int) *T { return (*T)(unsafe.Pointer(&memory[offset])) }

func array[T any](memory []byte, offset, n int) []T { return unsafe.Slice(at[T](memory, offset), n) }

func offsetOf[T any](memory []byte, word *T) uint64 {
	return uint64(uintptr(unsafe.Pointer(word)) - uintptr(unsafe.Pointer(&memory[0])))
}
