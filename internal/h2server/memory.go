package h2server

import (
	"github.com/tinehttp/tine/internal/buffers"
	"github.com/tinehttp/tine/internal/fields"
)

const (
	// queuedStreamSize is the memory of a Stream, without its head.
	queuedStreamSize = 1 << 10

	// servedStreamSize is its goroutine and its exchange. Descriptors do not limit those.
	servedStreamSize = 24 << 10

	// maxKeptSection is the largest storage for a head that stays with a spare stream.
	maxKeptSection = 8 << 10

	// maxCredit is as much as a batch of ordinary requests takes.
	maxCredit = 256 << 10

	firstBuffer = 4 << 10
)

// Most streams end within the call of OnReadable that has opened them. While memory is
// plentiful, that call has a credit, and only the streams that outlast it are charged. So an
// ordinary batch never touches the budget.
type chargeState struct {
	credit    int64
	uncharged int64 // the part of it that streams hold
}

func (c *conn) grantCredit() {
	if budget := c.config.Budget; budget.Plentiful() {
		c.credit = min(maxCredit, budget.Limit()/16)
	}
}

func (c *conn) endCredit() {
	c.credit = 0
	c.chargeOutput()
	if c.inline != nil && c.inline.stream != nil {
		c.inline.stream.chargeCredit() // it may be closed
	}
	if c.uncharged > 0 {
		for s := range c.all() {
			s.chargeCredit()
		}
	}
}

func (s *Stream) takeCredit(n int64) bool {
	c := s.conn
	if n > c.credit-c.uncharged {
		return false
	}
	c.uncharged += n
	s.uncharged += n
	return true
}

func (s *Stream) chargeCredit() {
	if s.uncharged > 0 {
		s.memory.Charge(s.uncharged)
		s.conn.uncharged -= s.uncharged
		s.uncharged = 0
	}
}

// reserveArrived is for input that the client had the right to send.
func (s *Stream) reserveArrived(n int64) bool { return s.takeCredit(n) || s.memory.ReserveArrived(n) }

func (s *Stream) shrink(n int64) {
	ofCredit := min(n, s.uncharged)
	s.uncharged -= ofCredit
	s.conn.uncharged -= ofCredit
	s.memory.Shrink(n - ofCredit)
}

func sectionSize(s *fields.Section) int64 {
	return int64(cap(s.Bytes) + cap(s.Fields)*fields.EntrySize)
}

func dropIfLarge(s *fields.Section) {
	if sectionSize(s) > maxKeptSection {
		*s = fields.Section{}
	}
}

// grow makes room for n more bytes of a frame. Its size bounds the buffer, so that is
// charged whatever the limit.
func (c *conn) grow(buffer []byte, n int) []byte {
	if n <= cap(buffer)-len(buffer) {
		return buffer
	}
	capacity := buffers.Capacity(max(len(buffer)+n, firstBuffer))
	c.memory.Charge(int64(capacity - cap(buffer)))
	return buffers.Grow(buffer, capacity)
}

// recycle gives back a buffer that is charged to c.memory. It needs no lock.
func (c *conn) recycle(buffer []byte) {
	c.memory.Shrink(int64(cap(buffer)))
	buffers.Put(buffer)
}
