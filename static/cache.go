package static

import (
	"sync"
	"time"
)

// A cache remembers entries for maxAge. After that a file is read again, not merely
// compared: its size and time can stay the same through a change. Missing names are
// not remembered, so that clients cannot crowd out the files with them.
type cache struct {
	maxAge  time.Duration
	maxSize int

	mu      sync.RWMutex
	entries map[string]*entry
	size    int
	pending map[string]*lookup
}

// A lookup is under way. Requests for one name share it, since it may read a large file.
type lookup struct {
	began time.Time
	done  chan struct{}
	entry *entry // nil if it failed
}

// get returns a fresh entry, or nil.
func (c *cache) get(key []byte) *entry {
	c.mu.RLock()
	e := c.entries[string(key)]
	c.mu.RUnlock()
	if e == nil || time.Since(e.began) >= c.maxAge || e.outdated.Load() {
		return nil
	}
	return e
}

// fill stores and returns what lookUp finds, or what a recent lookup of key is about to.
func (c *cache) fill(key string, lookUp func() (*entry, error)) (*entry, error) {
	if c.maxAge < 0 || c.maxSize < 0 {
		return lookUp()
	}
	l, isFirst := c.join(key)
	if isFirst {
		defer c.finish(key, l)
	} else {
		<-l.done
		if l.entry != nil {
			return l.entry, nil
		}
	}
	e, err := lookUp()
	if err != nil {
		return nil, err
	}
	c.put(key, e)
	if isFirst {
		l.entry = e
	}
	return e, nil
}

func (c *cache) join(key string) (l *lookup, isFirst bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	l = c.pending[key]
	if l != nil && time.Since(l.began) < c.maxAge {
		return l, false
	}
	if c.pending == nil {
		c.pending = make(map[string]*lookup)
	}
	l = &lookup{began: time.Now(), done: make(chan struct{})}
	c.pending[key] = l
	return l, true
}

func (c *cache) finish(key string, l *lookup) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.pending[key] == l {
		delete(c.pending, key)
	}
	close(l.done)
}

// put makes room by dropping entries at random. An entry saves one read in each maxAge
// at most, which is less than keeping them in order would cost on every hit.
func (c *cache) put(key string, e *entry) {
	size := footprint(key, e)
	if size > c.maxSize {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if old := c.entries[key]; old != nil && old.began.After(e.began) {
		return // a slow lookup must not bring back an earlier version
	}
	c.remove(key)
	for victim := range c.entries {
		if size <= c.maxSize-c.size {
			break
		}
		c.remove(victim)
	}
	if c.entries == nil {
		c.entries = make(map[string]*entry)
	}
	c.entries[key] = e
	c.size += size
}

func (c *cache) remove(key string) {
	if e := c.entries[key]; e != nil {
		c.size -= footprint(key, e)
		delete(c.entries, key)
	}
}

func footprint(key string, e *entry) int {
	size := len(key) + 192
	if e.file != nil {
		size += e.file.Footprint()
	}
	for _, sibling := range e.siblings {
		size += sibling.Footprint()
	}
	return size
}
