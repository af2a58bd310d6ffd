// Package buffers recycles byte slices by size, so that a large body costs no
// allocation and yet does not stay attached to the request that carried it.
package buffers

import (
	"math/bits"
	"sync"
	"unsafe"

	"github.com/tinehttp/tine/internal/poison"
)

const (
	minClass = 10 // 1 KiB
	maxClass = 24 // 16 MiB; larger slices are left to the collector
)

// A pool holds pointers to first bytes: a slice would be boxed on each Put.
var pools [maxClass + 1]sync.Pool

// Get returns an empty slice with room for at least n bytes. The spare
// capacity holds whatever its last user left there.
func Get(n int) []byte {
	class := classOf(n)
	if class > maxClass {
		return make([]byte, 0, n)
	}
	if first, ok := pools[class].Get().(*byte); ok {
		return unsafe.Slice(first, 1<<class)[:0]
	}
	return make([]byte, 0, 1<<class)
}

// Capacity returns the capacity of what Get(n) returns.
func Capacity(n int) int {
	if class := classOf(n); class <= maxClass {
		return 1 << class
	}
	return n
}

func classOf(n int) int { return max(bits.Len(uint(max(n, 1)-1)), minClass) }

// Put recycles b, which need not come from Get. Nothing may refer to it afterwards.
func Put(b []byte) {
	if poison.Enabled {
		poison.Fill(b)
		return
	}
	if class := bits.Len(uint(cap(b))) - 1; class >= minClass && class <= maxClass {
		pools[class].Put(unsafe.SliceData(b))
	}
}
