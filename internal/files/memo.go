package files

import (
	"math"
	"sync"
	"time"
)

const (
	// maxMemos bounds the entries of each memo.
	maxMemos = 16384

	forever = time.Duration(math.MaxInt64)
)

// A memo remembers what is costly to find out about a version of a file. When it is
// full it forgets at random.
type memo[K comparable, V any] struct {
	mu      sync.Mutex
	entries map[K]*memoEntry[V]
}

type memoEntry[V any] struct {
	mu    sync.Mutex // held during compute, so that callers share one run
	value V
	made  time.Time
	life  time.Duration
}

// get returns the value of key. compute also says how long its result holds.
func (m *memo[K, V]) get(key K, compute func() (V, time.Duration)) V {
	e := m.entry(key)
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.life != forever && (e.life == 0 || time.Since(e.made) >= e.life) {
		e.value, e.life = compute()
		e.made = time.Now()
	}
	return e.value
}

func (m *memo[K, V]) entry(key K) *memoEntry[V] {
	m.mu.Lock()
	defer m.mu.Unlock()
	if e := m.entries[key]; e != nil {
		return e
	}
	if m.entries == nil {
		m.entries = make(map[K]*memoEntry[V])
	}
	for victim := range m.entries {
		if len(m.entries) < maxMemos {
			break
		}
		delete(m.entries, victim)
	}
	e := new(memoEntry[V])
	m.entries[key] = e
	return e
}
