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
	minSize = 1 << 10
	maxSize = 16 << 20 // larger slices are left to the collector

	// Sizes double up to fineSize. Beyond it each doubling has four, since what is
	// wasted there counts against a server's memory budget.
	fineSize = 1 << 20
)

// A pool holds pointers to first bytes: a slice would be boxed on each Put.
var pools [25][4]sync.Pool

// step returns the distance between the sizes from n's highest bit to the next.
func step(n int) int {
	power := 1 << (bits.Len(uint(n)) - 1)
	if power < fineSize {
		return power
	}
	return power / 4
}

// poolOf returns the pool of the largest size that is at most n.
func poolOf(n int) *sync.Pool {
	exponent := bits.Len(uint(n)) - 1
	if n < fineSize {
		return &pools[exponent][0]
	}
	return &pools[exponent][n>>(exponent-2)&3]
}

// Capacity returns the capacity of what Get(n) returns.
func Capacity(n int) int {
	switch {
	case n <= minSize:
		return minSize
	case n > maxSize:
		return n
	}
	mask := step(n) - 1
	return (n + mask) &^ mask
}

// Get returns an empty slice with room for at least n bytes. The spare
// capacity holds whatever its last user left there.
func Get(n int) []byte {
	size := Capacity(n)
	if size <= maxSize {
		if first, ok := poolOf(size).Get().(*byte); ok {
			return unsafe.Slice(first, size)[:0]
		}
	}
	return make([]byte, 0, size)
}

// Grow copies b to a slice with room for at least n bytes, and recycles b as Put does.
func Grow(b []byte, n int) []byte {
	larger := append(Get(n), b...)
	Put(b)
	return larger
}

// Put recycles b, which need not come from Get. Nothing may refer to it afterwards.
func Put(b []byte) {
	if poison.Enabled {
		poison.Fill(b)
		return
	}
	if minSize <= cap(b) && cap(b) <= maxSize {
		poolOf(cap(b)).Put(unsafe.SliceData(b))
	}
}
