package client

import (
	"bytes"
	"maps"
	"slices"
)

// lockPool returns the pool for an origin, locked.
func (c *Client) lockPool(secure bool, host []byte) *pool {
	host = trimDefaultPort(secure, host)
	p := c.lastPool.Load()
	if p == nil || p.secure != secure || p.host != string(host) {
		p = c.findPool(secure, host)
	}
	for p.mu.Lock(); p.retired; p.mu.Lock() {
		p.mu.Unlock()
		p = c.findPool(secure, host)
	}
	return p
}

func (c *Client) findPool(secure bool, host []byte) *pool {
	var buf [280]byte // holds any name that DNS does
	key := append(append(append(buf[:0], schemeName(secure)...), ' '), host...)
	c.mu.RLock()
	p := c.pools[string(key)]
	c.mu.RUnlock()
	if p == nil {
		c.mu.Lock()
		if p = c.pools[string(key)]; p == nil {
			p = &pool{client: c, key: string(key), secure: secure, host: string(host)}
			p.waiters.prev, p.waiters.next = &p.waiters, &p.waiters
			c.pools[p.key] = p
		}
		c.mu.Unlock()
	}
	c.lastPool.Store(p)
	return p
}

func (c *Client) allPools() []*pool {
	c.once.Do(c.configure)
	c.mu.RLock()
	defer c.mu.RUnlock()
	return slices.Collect(maps.Values(c.pools))
}

func trimDefaultPort(secure bool, host []byte) []byte {
	if secure {
		return bytes.TrimSuffix(host, []byte(":443"))
	}
	return bytes.TrimSuffix(host, []byte(":80"))
}

func schemeName(secure bool) string {
	if secure {
		return "https"
	}
	return "http"
}

// SetMaxConnsPerHost replaces MaxConnsPerHost while c is in use. Connections beyond a
// lower limit are closed as they come free.
func (c *Client) SetMaxConnsPerHost(n int) {
	c.once.Do(c.configure)
	c.maxConns.Store(connLimit(n))
	for _, p := range c.allPools() {
		p.mu.Lock()
		for p.spare() > 0 && p.grant(nil) {
			p.open++
		}
		p.closeOldest(int(min(max(-p.spare(), 0), int64(len(p.idle)))))
	}
}

// Stats counts what a Client holds at one moment, for all hosts together.
type Stats struct {
	Open    int // connections, with those being dialled
	Idle    int // those of them that no call is using
	Waiting int // calls that wait for a connection
}

// Stats returns the present counts.
func (c *Client) Stats() (s Stats) {
	for _, p := range c.allPools() {
		p.mu.Lock()
		s.Open, s.Idle, s.Waiting = s.Open+p.open, s.Idle+len(p.idle), s.Waiting+p.waiting
		p.mu.Unlock()
	}
	return s
}
