package servertest

import (
	"runtime"
)

// LiveHeap returns the bytes of the process's reachable objects and stacks.
// A test that calls it cannot be parallel.
func LiveHeap() int64 {
	runtime.GC()
	runtime.GC() // the second empties the pools
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc + stats.StackInuse)
}
