package tine

import (
	"sync"
	"sync/atomic"
	"time"
)

// budgetWait is how long a request waits for memory before it gets a 503. Bursts
// pass in less, and requests that hold some while they wait for more must give up.
const budgetWait = time.Second

// A budget counts the bytes that all of a server's requests hold.
type budget struct {
	used atomic.Int64

	mu    sync.Mutex
	freed chan struct{} // closed at the next release; nil if nobody waits
}

// An account is one holder's part of a budget.
type account struct{ held atomic.Int64 }

// hasRoom reports whether the other holders are under the limit. So the limit is
// passed by one charge at most, and a lone request is never refused.
func (b *budget) hasRoom(a *account, limit int64) bool { return b.used.Load()-a.held.Load() < limit }

func (b *budget) charge(a *account, n int64) {
	a.held.Add(n)
	b.used.Add(n)
}

// reserve charges n bytes as soon as there is room, or reports false.
func (b *budget) reserve(a *account, n, limit int64) bool {
	if !b.hasRoom(a, limit) && !b.awaitRoom(a, limit) {
		return false
	}
	b.charge(a, n)
	return true
}

func (b *budget) awaitRoom(a *account, limit int64) bool {
	timeout := time.NewTimer(budgetWait)
	defer timeout.Stop()
	for {
		b.mu.Lock()
		if b.freed == nil {
			b.freed = make(chan struct{})
		}
		freed := b.freed
		b.mu.Unlock()
		if b.hasRoom(a, limit) {
			return true
		}
		select {
		case <-freed:
		case <-timeout.C:
			return false
		}
	}
}

// release gives back all that a holds.
func (b *budget) release(a *account) {
	if a.held.Load() == 0 {
		return
	}
	b.used.Add(-a.held.Swap(0))
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.freed != nil {
		close(b.freed)
		b.freed = nil
	}
}
