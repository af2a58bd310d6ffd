package sched

import "sync"

// maxParked bounds the goroutines that one Pool keeps.
const maxParked = 1024

// A Pool keeps goroutines parked between jobs, because a new one would have to grow its
// stack again. The zero value is ready, and any goroutine may use it.
type Pool[T any] struct {
	mu     sync.Mutex
	parked []chan job[T]
	closed bool
}

type job[T any] struct {
	f   func(T)
	arg T
}

// Go runs f(arg) on the goroutine that parked last, whose memory is the warmest, or else
// on a new one. It allocates only for a new one. f may call runtime.Goexit.
func (p *Pool[T]) Go(f func(T), arg T) {
	jobs := p.unpark()
	if jobs == nil {
		jobs = make(chan job[T], 1)
		go p.work(jobs)
	}
	jobs <- job[T]{f, arg}
}

// Close ends the parked goroutines, and parks none from then on. Go still works.
func (p *Pool[T]) Close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, jobs := range p.parked {
		close(jobs)
	}
	p.parked = nil
	p.closed = true
}

func (p *Pool[T]) work(jobs chan job[T]) {
	for runNext(jobs) {
		if !p.park(jobs) {
			return
		}
	}
}

// runNext reports false if jobs is closed. It is a function of its own so that a parked
// goroutine holds no reference to its last job.
func runNext[T any](jobs chan job[T]) bool {
	next, ok := <-jobs
	if ok {
		next.f(next.arg)
	}
	return ok
}

// park reports whether the goroutine that receives from jobs is kept.
func (p *Pool[T]) park(jobs chan job[T]) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed || len(p.parked) == maxParked {
		return false
	}
	p.parked = append(p.parked, jobs)
	return true
}

// unpark returns nil if no goroutine is parked.
func (p *Pool[T]) unpark() chan job[T] {
	p.mu.Lock()
	defer p.mu.Unlock()
	last := len(p.parked) - 1
	if last < 0 {
		return nil
	}
	jobs := p.parked[last]
	p.parked[last] = nil
	p.parked = p.parked[:last]
	return jobs
}
