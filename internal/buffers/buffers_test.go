package buffers

import (
	"testing"

	"github.com/tinehttp/tine/internal/poison"
	"github.com/tinehttp/tine/internal/race"
)

func TestGetHasRoom(t *testing.T) {
	for _, n := range []int{0, 1, 1024, 1025, 3000, 1 << 20, 1<<24 + 1} {
		Put(make([]byte, 0, max(n-1, 0)))
		if b := Get(n); len(b) != 0 || cap(b) < n {
			t.Errorf("Get(%d) has length %d and capacity %d", n, len(b), cap(b))
		}
	}
}

func TestCapacity(t *testing.T) {
	const mib = 1 << 20
	for n, want := range map[int]int{
		0: 1024, 1025: 2048, mib - 1: mib, mib: mib, mib + 1: mib * 5 / 4, 5 * mib: 5 * mib, 8*mib - 1: 8 * mib, 16 * mib: 16 * mib, 17 * mib: 17 * mib,
	} {
		if got := cap(Get(n)); got != want || Capacity(n) != want {
			t.Errorf("%d bytes get a capacity of %d, want %d", n, got, want)
		}
	}
}

// Get gives a recycled slice the size of its pool, so none may be smaller than that.
func TestNoSliceJoinsThePoolOfALargerSize(t *testing.T) {
	for size := minSize; size < maxSize; size = Capacity(size + 1) {
		next := Capacity(size + 1)
		if poolOf(next-1) != poolOf(size) || poolOf(next) == poolOf(size) {
			t.Errorf("the pools of %d and %d overlap", size, next)
		}
	}
}

func TestReuseAllocatesNothing(t *testing.T) {
	if race.Enabled || poison.Enabled {
		t.Skip("pools drop items under the race detector and in the check mode")
	}
	if n := testing.AllocsPerRun(100, func() { Put(Get(1 << 20)) }); n != 0 {
		t.Errorf("%v allocations", n)
	}
}
