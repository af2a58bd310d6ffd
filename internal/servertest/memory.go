package servertest

import (
	"runtime"
	"testing"

	"github.com/tinehttp/tine/internal/poison"
	"github.com/tinehttp/tine/internal/race"
)

// LiveHeap returns the bytes of the process's reachable objects and stacks.
// A test that calls it cannot be parallel.
func LiveHeap() int64 {
	emptyPools()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc + stats.StackInuse)
}

// PrepareToCountAllocations skips the test in builds whose counts mean nothing. It leaves one P until
// the test ends, as testing.AllocsPerRun will, so call it before the server starts.
func PrepareToCountAllocations(t *testing.T) {
	if race.Enabled || poison.Enabled {
		t.Skip("pools drop items under the race detector and in the check mode")
	}
	procs := runtime.GOMAXPROCS(1)
	t.Cleanup(func() { runtime.GOMAXPROCS(procs) })
}
