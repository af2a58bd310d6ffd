package table

import (
	"runtime"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/tinehttp/tine/internal/sched"
)

func TestLargeAndSmallWritersAllProgressInAFullTable(t *testing.T) {
	for _, procs := range []int{1, 4} {
		defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(procs))
		table := newTable(t, 2<<20)
		var writers sync.WaitGroup
		for writer, size := range []int{10, 10, 10, 1000, 1000, 256 << 10, 256 << 10} {
			writers.Go(func() {
				value := make([]byte, size)
				for i := range 40 + 100_000/(size+10) {
					if err := set(table, keyOf(i*8+writer), value, WriteOptions{Evictable: true}); err != nil {
						t.Errorf("writing %d bytes on %d Ps: %v", size, procs, err)
						return
					}
				}
			})
		}
		writers.Wait()
		check(t, audit(table))
	}
}

func TestAWaiterYieldsToTheHolder(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	table := newTable(t, MinSize)
	s := &table.shards[0]
	w := table.waiter(ctx)
	check(t, s.acquire(&w))
	sched.Unpin()
	go atomic.StoreUint64(&s.lock, 0)
	check(t, s.acquire(&w))
	s.unlock()
	if w.pauses == 0 || !w.since.IsZero() {
		t.Errorf("the lock did not come by yielding: %+v", w)
	}
}
