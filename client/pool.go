package client

import (
	"bytes"
	"context"
	"maps"
	"slices"
	"sync"
	"time"
)

// A pool holds the connections to one origin. It leaves its Client with the last.
type pool struct {
	client *Client
	key    string
	secure bool
	host   string // without a default port

	mu       sync.Mutex
	open     int     // connections, and the right to dial one
	idle     []*conn // the longest idle first
	waiters  waiter  // the head of a ring
	waiting  int
	reaper   *time.Timer
	reaperOn bool
	retired  bool
}

// A waiter is granted a connection, or nil for the right to dial.
type waiter struct {
	prev, next *waiter
	grant      chan *conn
	timer      *time.Timer
}

var waiterPool = sync.Pool{New: func() any {
	return &waiter{grant: make(chan *conn, 1), timer: time.NewTimer(forever)}
}}

func trimDefaultPort(secure bool, host []byte) []byte {
	if secure {
		return bytes.TrimSuffix(host, []byte(":443"))
	}
	return bytes.TrimSuffix(host, []byte(":80"))
}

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

func schemeName(secure bool) string {
	if secure {
		return "https"
	}
	return "http"
}

// acquire returns an idle connection or a new one, and a new one if fresh is set.
func (c *Client) acquire(k *call, fresh bool) (*conn, *Error) {
	host := k.host
	if c.Address != "" {
		host = c.address
	}
	p := c.lockPool(k.secure, host)
	var cn *conn
	switch last := len(p.idle) - 1; {
	case last >= 0 && (!fresh || p.spare() <= 0):
		cn, p.idle[last], p.idle = p.idle[last], nil, p.idle[:last]
		c.idleCount.Add(-1)
		p.mu.Unlock()
	case p.spare() > 0:
		p.open++
		p.mu.Unlock()
	default:
		var err error
		if cn, err = p.wait(k.ctx, k.deadline); err != nil {
			return nil, &Error{Host: p.host, Step: StepWait, Err: err}
		}
	}
	if cn != nil && !fresh {
		return cn, nil
	}
	if cn != nil {
		cn.guard.alarm.Stop()
		_ = cn.raw.Close() // the new connection takes its place
	}
	return p.connect(k)
}

// spare returns how many more connections p may open, which is negative for a while
// after the limit was lowered.
func (p *pool) spare() int64 { return p.client.maxConns.Load() - int64(p.open) }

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

// wait unlocks p, and waits for a grant behind those who came earlier.
func (p *pool) wait(ctx context.Context, deadline instant) (*conn, error) {
	if p.client.NoWait {
		p.mu.Unlock()
		return nil, ErrNoFreeConn
	}
	w := waiterPool.Get().(*waiter)
	defer waiterPool.Put(w)
	w.prev, w.next = p.waiters.prev, &p.waiters
	w.prev.next, w.next.prev = w, w
	p.waiting++
	p.mu.Unlock()

	patience, err := p.client.waitTimeout, ErrNoFreeConn
	if deadline < now()+patience {
		patience, err = deadline-now(), ErrTimeout
	}
	w.timer.Reset(patience)
	defer w.timer.Stop()
	select {
	case cn := <-w.grant:
		return cn, nil
	case <-ctx.Done():
		err = contextError(ctx)
	case <-w.timer.C:
	}
	p.withdraw(w)
	return nil, err
}

// withdraw ends a wait, and passes on a grant that came at the same moment.
func (p *pool) withdraw(w *waiter) {
	p.mu.Lock()
	granted := w.next == nil
	if !granted {
		p.unlink(w)
	}
	p.mu.Unlock()
	if !granted {
		return
	}
	if cn := <-w.grant; cn != nil {
		p.put(cn)
	} else {
		p.vacate()
	}
}

func (p *pool) unlink(w *waiter) {
	w.prev.next, w.next.prev = w.next, w.prev
	w.prev, w.next = nil, nil
	p.waiting--
}

// grant reports whether there was a waiter to take cn.
func (p *pool) grant(cn *conn) bool {
	if p.waiting == 0 {
		return false
	}
	w := p.waiters.next
	p.unlink(w)
	w.grant <- cn
	return true
}

// put takes back a connection that is ready for another request.
func (p *pool) put(cn *conn) {
	c := p.client
	p.mu.Lock()
	if p.spare() < 0 {
		p.mu.Unlock()
		cn.close()
		return
	}
	if p.grant(cn) {
		p.mu.Unlock()
		return
	}
	if p.idle = append(p.idle, cn); !p.reaperOn {
		p.reapIn(c.idleTimeout)
	}
	tooMany := c.idleCount.Add(1) > int64(c.maxIdle)
	p.mu.Unlock()
	if tooMany {
		c.evict()
	}
}

// vacate frees the place of a connection that was closed, or never made.
func (p *pool) vacate() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.spare() >= 0 && p.grant(nil) {
		return
	}
	if p.open--; p.open > 0 {
		return
	}
	if p.retired = true; p.reaper != nil {
		p.reaper.Stop()
	}
	p.client.mu.Lock()
	defer p.client.mu.Unlock()
	delete(p.client.pools, p.key)
}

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

func (c *Client) allPools() []*pool {
	c.once.Do(c.configure)
	c.mu.RLock()
	defer c.mu.RUnlock()
	return slices.Collect(maps.Values(c.pools))
}

// CloseIdleConnections closes the connections that no call is using. The Client
// remains usable.
func (c *Client) CloseIdleConnections() {
	for _, p := range c.allPools() {
		p.mu.Lock()
		p.closeOldest(len(p.idle))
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
