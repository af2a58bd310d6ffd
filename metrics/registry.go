package metrics

import (
	"fmt"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/tinehttp/tine/internal/worker"
)

const (
	regionName    = "tine.counters"
	layoutVersion = 1

	// A process that dies in mid-declaration, or ends after losing a race to
	// declare, leaves one record unused.
	maxRecords = MaxCounters + 2048
)

// layout is the shared region. Workers of different releases read it, so any
// change needs a new layoutVersion.
//
// It has no lock. A process reserves a record, fills it, and publishes it by one
// swap into the first free entry of the directory, whose index is the counter's.
type layout struct {
	version   atomic.Uint32 // zero in a new region
	reserved  atomic.Uint32 // how many records have been handed out
	_         [1022]uint32
	directory [MaxCounters]atomic.Uint32 // numbers of records, from 1
	stripes   stripes
	records   [maxRecords]record
}

// stripes keep the workers' adds on separate cache lines. A counter is the sum
// of its words in all of them.
type stripes [16][MaxCounters]atomic.Uint64

// A record never changes once it is published.
type record struct {
	nameEnd, labelsEnd, helpEnd uint16
	_                           [18]byte
	text                        [MaxCounterBytes]byte
}

func (r *record) write(d declaration) {
	r.nameEnd = uint16(len(d.name))
	r.labelsEnd = r.nameEnd + uint16(len(d.labels))
	r.helpEnd = uint16(copy(r.text[:], d.name+d.labels+d.help))
}

func (r *record) read() declaration {
	text := string(r.text[:r.helpEnd])
	return declaration{series{text[:r.nameEnd], text[r.nameEnd:r.labelsEnd]}, text[r.labelsEnd:]}
}

// A registry is one process's view of the region.
type registry struct {
	shared *layout
	stripe int

	mu       sync.Mutex
	counters []*Counter // the directory, as far as it has been read
	bySeries map[series]*Counter
	spare    uint32 // a record that is reserved and not published, or zero
}

var sharedRegistry = sync.OnceValues(func() (r *registry, err error) {
	region, err := worker.OpenRegion(regionName, int(unsafe.Sizeof(layout{})))
	if err == nil {
		r, err = newRegistry(region.Bytes, worker.ID())
	}
	if err != nil {
		err = fmt.Errorf("open the shared counters: %w", err)
		worker.FailStart(err)
	}
	return r, err
})

func newRegistry(memory []byte, id int) (*registry, error) {
	if size := int(unsafe.Sizeof(layout{})); len(memory) < size {
		return nil, fmt.Errorf("they have %d bytes and this program needs %d: restart the master", len(memory), size)
	}
	shared := (*layout)(unsafe.Pointer(&memory[0]))
	shared.version.CompareAndSwap(0, layoutVersion)
	if found := shared.version.Load(); found != layoutVersion {
		return nil, fmt.Errorf("they have layout version %d and this program version %d: restart the master", found, layoutVersion)
	}
	return &registry{shared: shared, stripe: id % len(shared.stripes), bySeries: make(map[series]*Counter)}, nil
}

// declare finds or adds a counter. It retries only when another process has added one, so
// the loop is bounded.
func (r *registry) declare(d declaration) (*Counter, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for {
		r.catchUp()
		if c := r.bySeries[d.series]; c != nil {
			return c, nil
		}
		if len(r.counters) == MaxCounters || !r.reserve() {
			return nil, ErrTooManyCounters
		}
		r.shared.records[r.spare-1].write(d)
		if r.shared.directory[len(r.counters)].CompareAndSwap(0, r.spare) {
			r.spare = 0
		}
	}
}

// reserve makes sure that there is a spare record, and reports false if none is left.
func (r *registry) reserve() bool {
	for r.spare == 0 {
		n := r.shared.reserved.Load()
		if n >= maxRecords {
			return false
		}
		if r.shared.reserved.CompareAndSwap(n, n+1) {
			r.spare = n + 1
		}
	}
	return true
}

// catchUp reads the entries that are new to this process.
func (r *registry) catchUp() {
	for i := len(r.counters); i < MaxCounters; i++ {
		number := r.shared.directory[i].Load()
		if number == 0 {
			return
		}
		c := &Counter{
			declaration: r.shared.records[number-1].read(),
			own:         &r.shared.stripes[r.stripe][i],
			stripes:     &r.shared.stripes,
			index:       i,
		}
		r.counters = append(r.counters, c)
		r.bySeries[c.series] = c
	}
}

// all returns the counters of every process, oldest first, to read.
func (r *registry) all() []*Counter {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.catchUp()
	return r.counters
}
