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

func TestReuseAllocatesNothing(t *testing.T) {
	if race.Enabled || poison.Enabled {
		t.Skip("pools drop items under the race detector and in the check mode")
	}
	if n := testing.AllocsPerRun(100, func() { Put(Get(1 << 20)) }); n != 0 {
		t.Errorf("%v allocations", n)
	}
}
