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
}

// get returns a fresh entry, or nil.
func (c *cache) get(key []byte) *entry {
	c.mu.RLock()
	e := c.entries[string(key)]
	c.mu.RUnlock()
	if e == nil || time.Since(e.began) >= c.maxAge {
		return nil
	}
	return e
}

// put makes room by dropping entries at random. None is worth more than one read in
// each maxAge, which would not repay keeping them in order on every hit.
func (c *cache) put(key string, e *entry) {
	size := footprint(key, e)
	if c.maxAge < 0 || size > c.maxSize {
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
