package http2

import (
	"errors"
	"os"
	"slices"
	"time"

	"github.com/tinehttp/tine/internal/http1"
)

// fullOutput is how much may wait for the socket before streams have to take turns.
const fullOutput = 64 << 10

// Part is the next stretch of a response.
type Part struct {
	Heads   []byte // any number of interim heads and at most one final one, as HTTP/1.1 text
	Data    []byte
	Trailer []byte // field lines and an empty line, or nothing; only with Last
	Last    bool
}

// Send takes what it can of p without waiting, and leaves the rest in p. It reports whether
// that was all. The frames leave after a Flush or an AwaitTurn, or when the stream has been served.
func (s *Stream) Send(p *Part) (all bool, _ error) {
	c := s.conn
	c.mu.Lock()
	defer c.mu.Unlock()
	if s.closed {
		return false, errStreamClosed
	}
	if len(c.pending) >= fullOutput && !s.hasTurn {
		s.wantTurnFor(p)
		return false, nil
	}
	s.returnTurn()

	endsInData := p.Last && len(p.Trailer) <= len(http1.CRLF) // some browsers fail on a trailer with no fields
	ended := endsInData && len(p.Heads)+len(p.Data) > 0
	for len(p.Heads) > 0 {
		p.Heads, s.answered = c.writeFields(s.id, p.Heads, true, endsInData && len(p.Data) == 0), true
	}
	p.Data = s.writeData(p.Data, endsInData)
	c.dealTurns()
	switch {
	case len(p.Data) > 0:
		s.wantTurnFor(p)
		return false, nil
	case !p.Last:
		return true, nil
	case !endsInData:
		c.writeFields(s.id, p.Trailer, false, true)
	case !ended:
		_ = c.framer.WriteData(s.id, true, nil)
	}
	if !s.requestEnded {
		c.decline(s.id)
	}
	c.patience.earn(responseCredit)
	s.close()
	return true, nil
}

func (s *Stream) wantTurnFor(p *Part) {
	s.wantsWindow = len(p.Heads) == 0 && len(p.Data) > 0
	s.wantsRoom = frameHeaderSize + len(p.Heads) + min(len(p.Data), maxFrameSize) + len(p.Trailer)
}

// writeData adds frames while the windows allow, and past the first, while there is room.
func (s *Stream) writeData(data []byte, last bool) (rest []byte) {
	c := s.conn
	for room := true; room; room = len(c.pending) < fullOutput {
		n := min(int64(len(data)), maxFrameSize, s.window, c.window)
		if n <= 0 {
			break
		}
		_ = c.framer.WriteData(s.id, last && n == int64(len(data)), data[:n])
		data, s.window, c.window, c.sent = data[n:], s.window-n, c.window-n, c.sent+n
		c.patience.dataSent(n)
	}
	return data
}

// Flush has what was sent leave soon, although the stream is still being served.
func (s *Stream) Flush() {
	s.conn.mu.Lock()
	defer s.conn.mu.Unlock()
	s.conn.summonIfNeeded()
}

// AwaitTurn follows a Send that left something, and returns when it is worth another. others
// is how much other streams sent meanwhile, if it is for them that this one has waited.
func (s *Stream) AwaitTurn(deadline time.Time) (others int64, err error) {
	c := s.conn
	c.mu.Lock()
	defer c.mu.Unlock()
	if s.closed {
		return 0, errStreamClosed
	}
	c.waiting = append(c.waiting, s)
	s.writable.propose(deadline)
	c.dealTurns()
	c.summonIfNeeded()
	before := c.sent
	for !s.hasTurn && err == nil {
		if s.closed || (c.stage == inputEnded && s.wantsWindow && min(s.window, c.window) <= 0) {
			err = errStreamClosed
		} else if !c.await(&s.writable) {
			err = os.ErrDeadlineExceeded
		}
	}
	if c.waiting = without(c.waiting, s); s.window > 0 || !s.wantsWindow {
		others = c.sent - before
		if errors.Is(err, os.ErrDeadlineExceeded) && (c.writing || len(c.pending)+c.promised > 0) {
			err = ErrOutputBusy
		}
	}
	return others, err
}

// dealTurns gives waiting streams the right to one frame each, until those fill the output.
// The longest wait comes first, so that a download cannot starve the streams beside it.
func (c *Conn) dealTurns() {
	if len(c.waiting) == 0 || !c.hasRoom() {
		return
	}
	c.waiting = slices.DeleteFunc(c.waiting, func(s *Stream) bool {
		if !c.hasRoom() {
			return false
		}
		if s.wantsWindow {
			if s.reserved = max(min(s.window, c.window, maxFrameSize), 0); s.reserved == 0 {
				return false
			}
			c.window -= s.reserved
		}
		s.hasTurn, c.promised = true, c.promised+s.wantsRoom
		s.writable.poke()
		return true
	})
}

func (c *Conn) hasRoom() bool { return len(c.pending)+c.promised < fullOutput }

// returnTurn gives back what was set aside for the stream's turn, and reports whether it had one.
func (s *Stream) returnTurn() bool {
	if !s.hasTurn {
		return false
	}
	c := s.conn
	c.window, c.promised = c.window+s.reserved, c.promised-s.wantsRoom
	s.reserved, s.hasTurn = 0, false
	return true
}
