package client

import (
	"slices"
	"time"
)

func (p *pool) reapIn(d time.Duration) {
	if p.reaperOn = true; p.reaper == nil {
		p.reaper = time.AfterFunc(d, p.reap)
	} else {
		p.reaper.Reset(d)
	}
}

func (p *pool) reap() {
	cutoff := now() - p.client.idleTimeout
	p.mu.Lock()
	expired := 0
	for expired < len(p.idle) && p.idle[expired].idleSince <= cutoff {
		expired++
	}
	if p.reaperOn = false; expired < len(p.idle) {
		p.reapIn(p.idle[expired].idleSince - cutoff)
	}
	p.closeOldest(expired)
}

// closeOldest unlocks p, and closes that many idle connections.
func (p *pool) closeOldest(n int) {
	oldest := slices.Clone(p.idle[:n])
	p.idle = slices.Delete(p.idle, 0, n)
	p.client.idleCount.Add(int64(-n))
	p.mu.Unlock()
	for _, cn := range oldest {
		cn.close()
	}
}

// evict closes the connection that has been idle longest.
func (c *Client) evict() {
	var victim *pool
	since := never
	for _, p := range c.allPools() {
		p.mu.Lock()
		if len(p.idle) > 0 && p.idle[0].idleSince < since {
			victim, since = p, p.idle[0].idleSince
		}
		p.mu.Unlock()
	}
	if victim != nil {
		victim.mu.Lock()
		victim.closeOldest(min(1, len(victim.idle)))
	}
}

// CloseIdleConnections closes the connections that no call is using. The Client
// remains usable.
func (c *Client) CloseIdleConnections() {
	for _, p := range c.allPools() {
		p.mu.Lock()
		p.closeOldest(len(p.idle))
	}
}
