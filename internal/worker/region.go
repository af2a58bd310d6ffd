package worker

import (
	"fmt"
	"math"
	"sync"
	"unicode/utf8"
)

// The limits of [OpenRegion]. Pages cost memory only once they are touched.
const (
	maxRegions     = 256
	maxRegionBytes = min(1<<40, math.MaxInt)
	maxRegionName  = 255
)

// Region is memory that a master and its workers share. It is never unmapped.
type Region struct {
	// Bytes is the memory, aligned for 64-bit atomics.
	Bytes []byte
	// FD is the file behind it, closed on exec, or -1 where there is none.
	//
	// Never close it, nor any other descriptor of this file: not a dup, an os.File
	// or a second copy from the master. That drops the process's record locks, and
	// others would take it for dead while it writes to a store of package state.
	FD int
}

var regions = struct {
	sync.Mutex
	byName map[string]*Region
}{byName: map[string]*Region{}}

// OpenRegion returns shared memory by name: the same bytes in the master and in
// all its workers, across crashes, reloads and upgrades, and zero when new. If
// the region exists, its own size stands. Any goroutine may call it at any time,
// and one name always gives the same *Region.
//
// A worker asks its master, which makes regions on request. Without prefork,
// and on Windows, the memory is this process's alone.
func OpenRegion(name string, size int) (*Region, error) {
	regions.Lock()
	defer regions.Unlock()
	if r := regions.byName[name]; r != nil {
		return r, nil
	}
	err := checkRegion(name, size)
	var r *Region
	if err == nil {
		r, err = obtainRegion(name, size)
	}
	if err != nil {
		return nil, fmt.Errorf("shared memory %q: %w", name, err)
	}
	regions.byName[name] = r
	return r, nil
}

func checkRegion(name string, size int) error {
	switch {
	case name == "" || len(name) > maxRegionName || !utf8.ValidString(name):
		return fmt.Errorf("a name must be 1 to %d bytes of UTF-8", maxRegionName)
	case size < 1 || size > maxRegionBytes:
		return fmt.Errorf("size %d is not between 1 and %d", size, maxRegionBytes)
	case len(regions.byName) >= maxRegions:
		return fmt.Errorf("there are %d regions already, which is the limit", maxRegions)
	}
	return nil
}
