package tine

import (
	"net"
	"sync"

	"github.com/tinehttp/tine/internal/spares"
)

// A crew is the portable connections of a service, and its spare goroutines.
type crew struct {
	mu      sync.Mutex
	members map[*portable]struct{}
	spares  spares.Stack[*portable]
	aborted bool
	gone    chan struct{} // set while someone waits for the last member
}

// serve has conn served on a goroutine.
func (c *crew) serve(svc *service, conn net.Conn) {
	c.mu.Lock()
	p, spare := c.spares.Take()
	if !spare {
		c.mu.Unlock()
		p = c.enlist(svc, conn)
		p.next = make(chan struct{}, 1)
		go p.work()
		return
	}
	p.assign(svc, conn)
	c.mu.Unlock()
	p.next <- struct{}{}
}

func (c *crew) enlist(svc *service, conn net.Conn) *portable {
	p := new(portable)
	p.busy.Lock()
	p.assign(svc, conn)
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.members == nil {
		c.members = make(map[*portable]struct{})
	}
	c.members[p] = struct{}{}
	if c.aborted {
		p.abort()
	}
	return p
}

// rest reports whether p has joined the spares.
func (c *crew) rest(p *portable) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	p.conn, p.ahead.conn = nil, nil
	return c.spares.Put(p)
}

func (c *crew) dismiss(p *portable) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.members, p)
	if len(c.members) == 0 && c.gone != nil {
		close(c.gone)
		c.gone = nil
	}
}

func (c *crew) retireSpares() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, p := range c.spares.Retire() {
		close(p.next)
	}
}

func (c *crew) closeIdle() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for p := range c.members {
		p.noticeDrain()
	}
}

func (c *crew) abort() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.aborted = true
	for p := range c.members {
		p.abort()
	}
}

// stop returns a channel that closes after the last member, or nil if there is none.
func (c *crew) stop() <-chan struct{} {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.members) > 0 {
		c.gone = make(chan struct{})
	}
	return c.gone
}
