package transport

import (
	"net"
	"sync"

	"github.com/tinehttp/tine/internal/sched"
)

// maxFreeConns bounds the structs that are kept for later connections.
const maxFreeConns = 1024

// goroutineConns are the connections of a group that are not on the loop.
type goroutineConns struct {
	pool sched.Pool[*goroutineConn]

	mu      sync.Mutex
	open    []*goroutineConn
	free    []*goroutineConn
	aborted bool
	empty   chan struct{} // set while someone waits for the last connection
}

// start has conn served on a goroutine.
func (s *goroutineConns) start(g *Group, conn net.Conn) {
	s.pool.Go(serveAndRemove, s.add(g, conn))
}

func serveAndRemove(c *goroutineConn) {
	reusable := false
	defer func() { c.group.goroutines.remove(c, reusable) }()
	c.serve()
	reusable = !c.Kept() && c.ahead.idle()
}

func (s *goroutineConns) add(g *Group, conn net.Conn) *goroutineConn {
	s.mu.Lock()
	defer s.mu.Unlock()
	var c *goroutineConn
	if last := len(s.free) - 1; last >= 0 {
		c = s.free[last]
		s.free[last] = nil
		s.free = s.free[:last]
	} else {
		c = new(goroutineConn)
		c.busy.Lock()
	}
	c.assign(g, conn)
	c.index = len(s.open)
	s.open = append(s.open, c)
	if s.aborted {
		c.abort()
	}
	return c
}

func (s *goroutineConns) remove(c *goroutineConn, reusable bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	last := len(s.open) - 1
	moved := s.open[last]
	moved.index = c.index
	s.open[c.index] = moved
	s.open[last] = nil
	s.open = s.open[:last]

	if reusable && len(s.free) < maxFreeConns {
		c.Net, c.tls, c.ahead.conn = nil, nil, nil
		s.free = append(s.free, c)
	}
	if len(s.open) == 0 && s.empty != nil {
		close(s.empty)
		s.empty = nil
	}
}

func (s *goroutineConns) visit(f func(*Conn, net.Conn)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, c := range s.open {
		f(&c.Conn, raw(c.Net))
	}
}

// notifyDrain follows each step of a drain. Only a Multiplexer is woken, since a wrapper
// may not survive the timeout that this takes.
func (s *goroutineConns) notifyDrain() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, c := range s.open {
		if c.isMultiplexed() {
			c.wake()
		} else if c.group.ClosingIdle() {
			c.shortenWait()
		}
	}
}

func (s *goroutineConns) abort() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.aborted = true
	for _, c := range s.open {
		c.abort()
	}
}

// stop returns a channel that closes after the last connection, or nil if there is none.
func (s *goroutineConns) stop() <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.open) > 0 {
		s.empty = make(chan struct{})
	}
	return s.empty
}
