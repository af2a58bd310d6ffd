package table

import (
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
)

// ReadMemStats stops the world, as the collector does. The test counts the calls that
// pass meanwhile, and takes the median because its own thread may be descheduled.
func TestALoopOfLongHoldsLetsTheWorldStop(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(2))
	table := newTable(t, 16<<20)
	value := make([]byte, table.MaxValueBytes())
	key := keyOf(0)
	check(t, set(table, key, value, WriteOptions{}))
	for name, call := range map[string]func() error{
		"Get": func() error {
			_, _, err := table.Get(ctx, value[:0], key)
			return err
		},
		"Write": func() error { return set(table, key, value, WriteOptions{}) },
	} {
		var calls atomic.Int64
		var done atomic.Bool
		var loop sync.WaitGroup
		loop.Go(func() {
			for ; !done.Load(); calls.Add(1) {
				if err := call(); err != nil {
					t.Error(err)
				}
			}
		})
		passed := make([]int64, 9)
		for i := range passed {
			for begun := calls.Load(); calls.Load() < begun+2; { // until the loop runs again
				runtime.Gosched()
			}
			before := calls.Load()
			runtime.ReadMemStats(new(runtime.MemStats))
			passed[i] = calls.Load() - before
		}
		done.Store(true)
		loop.Wait()
		slices.Sort(passed)
		if passed[len(passed)/2] > 100 {
			t.Errorf("%s: %d calls passed during the stops", name, passed)
		}
	}
}
