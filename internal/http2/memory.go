package http2

import (
	"errors"
	"time"

	"github.com/tinehttp/tine/internal/buffers"
	"github.com/tinehttp/tine/internal/limit"
)

// ErrNoMemory is returned by Read once part of the body had to be dropped.
var ErrNoMemory = errors.New("no memory is left for the HTTP/2 stream")

const (
	// queuedStreamSize is the memory of a Stream that is not being served, without its head.
	queuedStreamSize = 768

	firstOutputBuffer = 4 << 10
)

// appendCharged is append for one of the connection's own buffers. Flow control and the
// size of a frame bound those that use it.
func (c *Conn) appendCharged(buffer, p []byte) []byte {
	if len(p) > cap(buffer)-len(buffer) {
		capacity := buffers.Capacity(max(len(buffer)+len(p), firstOutputBuffer))
		c.Memory.Charge(int64(capacity - cap(buffer)))
		buffer = buffers.Grow(buffer, capacity)
	}
	return append(buffer, p...)
}

// recycle gives back a buffer that is charged to c.Memory.
func (c *Conn) recycle(buffer []byte) {
	c.Memory.Shrink(int64(cap(buffer)))
	buffers.Put(buffer)
}

// gather keeps a fragment until the rest of its block has come, if there is room for it.
func (c *Conn) gather(fragment []byte) bool {
	b := &c.block
	if len(fragment) > cap(b.gathered)-len(b.gathered) {
		capacity := buffers.Capacity(len(b.gathered) + len(fragment))
		if !c.Memory.ReserveArrived(int64(capacity - cap(b.gathered))) {
			return false
		}
		b.gathered = buffers.Grow(b.gathered, capacity)
	}
	b.gathered = append(b.gathered, fragment...)
	return true
}

// bodySize is what the unread body is charged with a buffer of the given capacity. A window
// beyond the first counts at once, so that the client can always fill it.
func (s *Stream) bodySize(capacity int) int64 {
	if s.windowSize > InitialWindow {
		capacity = max(capacity, buffers.Capacity(s.windowSize))
	}
	return int64(capacity)
}

// keepData adds to the unread body, if there is room.
func (s *Stream) keepData(data []byte) bool {
	if len(data) > cap(s.body)-len(s.body) && s.taken >= len(s.body)/2 {
		s.body = s.body[:copy(s.body, s.body[s.taken:])]
		s.taken = 0
	}
	if len(data) > cap(s.body)-len(s.body) {
		unread := s.body[s.taken:]
		capacity := buffers.Capacity(max(len(unread)+len(data), cap(s.body)))
		if !s.Memory.ReserveArrived(s.bodySize(capacity) - s.bodySize(cap(s.body))) {
			return false
		}
		larger := append(buffers.Get(capacity), unread...)
		buffers.Put(s.body)
		s.body, s.taken = larger, 0
	}
	s.body = append(s.body, data...)
	return true
}

func (s *Stream) dropBody() {
	s.Memory.Shrink(s.bodySize(cap(s.body)) - s.bodySize(0))
	buffers.Put(s.body)
	s.body, s.taken = nil, 0
}

// Widen lets n more bytes of the body wait unread, and reports whether there was room.
func (s *Stream) Widen(n int) bool {
	s.conn.mu.Lock()
	defer s.conn.mu.Unlock()
	if s.closed || s.requestEnded {
		return false
	}
	before := s.bodySize(cap(s.body))
	s.windowSize += n
	if !s.Memory.TryReserve(s.bodySize(cap(s.body)) - before) {
		s.windowSize -= n
		return false
	}
	s.free(n)
	return true
}

// reserveToServe reserves what serving s takes, or marks it Starved. While it waits for
// that, and while a starved stream is refused, no other stream of the connection starts.
// So a connection has one goroutine at most that nothing is charged for.
func (c *Conn) reserveToServe(s *Stream) {
	if s.Memory.TryReserve(c.limits.StreamSize) {
		return
	}
	c.starving = true
	c.summonIfNeeded()
	patience := s.opened + limit.MaxWait - c.host.Now()
	c.mu.Unlock()
	granted := s.Memory.ReserveWithin(c.limits.StreamSize, patience)
	c.mu.Lock()
	c.starving, s.Starved = !granted, !granted
}

// InBlock reports whether the connection holds the start of a block of fields, and waits for
// the rest. It is for the goroutine that calls Receive.
func (c *Conn) InBlock() bool {
	return cap(c.block.gathered) > 0
}

// Activity tells what the connection is doing, and since when it has made no progress.
// It waits if all its streams do.
func (c *Conn) Activity() (activity limit.Activity, since time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if moved := c.received + c.sent; moved-c.movedBefore >= limit.Progress {
		c.movedBefore, c.progressAt = moved, c.host.Now()
	}
	switch {
	case len(c.streams) == 0 && c.serving == 0 && !c.writing:
		return limit.Idle, c.idleSince
	case c.waiters >= c.serving:
		return limit.Waiting, c.progressAt
	}
	return limit.Working, c.progressAt
}

// CloseToNewStreams ends the connection after its open streams. The client may send any
// later one again.
func (c *Conn) CloseToNewStreams() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.closeToNewStreams()
	c.host.Wake()
}

// await is waiter.await for a wait that depends on the client.
func (c *Conn) await(w *waiter) bool {
	c.waiters++
	inTime := w.await(&c.mu)
	c.waiters--
	return inTime
}
