package sched

import (
	"runtime"
	"sync"
	"testing"
	"time"
	"weak"

	"github.com/tinehttp/tine/internal/leaktest"
)

func TestMain(m *testing.M) { leaktest.Main(m) }

// eventually yields until done reports true.
func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	for start := time.Now(); !done(); runtime.Gosched() {
		if time.Since(start) > giveUpAfter {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

func (p *Pool[T]) size() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.parked)
}

func TestPoolReusesAGoroutineWithoutAllocating(t *testing.T) {
	var p Pool[chan int]
	defer p.Close()
	done := make(chan int)
	allocs := testing.AllocsPerRun(100, func() {
		p.Go(func(done chan int) { done <- 1 }, done)
		<-done
		for p.size() == 0 {
			runtime.Gosched()
		}
	})
	if allocs != 0 || p.size() != 1 {
		t.Errorf("%v allocations for a job, and %d goroutines", allocs, p.size())
	}
}

func TestPoolIsBounded(t *testing.T) {
	var p Pool[int]
	defer p.Close()
	before := runtime.NumGoroutine()
	var started sync.WaitGroup
	started.Add(2 * maxParked)
	for i := range 2 * maxParked {
		p.Go(func(int) { started.Done(); started.Wait() }, i)
	}
	eventually(t, "the surplus to end", func() bool {
		return p.size() == maxParked && runtime.NumGoroutine() <= before+maxParked
	})
}

// TestMain checks that the goroutines end.
func TestPoolWorksAfterGoexitAndClose(*testing.T) {
	var p Pool[chan int]
	exit := func(done chan int) { defer close(done); runtime.Goexit() }
	finish := func(done chan int) { close(done) }
	for _, f := range []func(chan int){finish, exit, finish, func(done chan int) { p.Close(); close(done) }, finish} {
		done := make(chan int)
		p.Go(f, done)
		<-done
	}
}

func TestParkedGoroutineLetsGoOfItsArgument(t *testing.T) {
	var p Pool[*[64]byte]
	defer p.Close()
	arg := new([64]byte)
	ref := weak.Make(arg)
	p.Go(func(*[64]byte) {}, arg)
	eventually(t, "the argument to be freed", func() bool {
		runtime.GC()
		return ref.Value() == nil
	})
}
