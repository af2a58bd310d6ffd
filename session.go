package tine

import (
	"sync/atomic"

	"github.com/tinehttp/tine/internal/http1"
)

// A session is all that serving a request takes. Both drivers run the same one.
// It is written as blocking code: on the loop, a wait for the rest of a request
// or for room to write hands the loop over, exactly as a blocked handler does.
type session struct {
	*connection
	in       input
	out      output
	parser   http1.Machine
	arrived  instant // when the input was read, or its turn came
	handlers *atomic.Int64
	ending   ending
	cause    error // why the connection ends, if through a fault

	// Of the request in progress.
	ctx       *RequestCtx
	request   requestFacts
	body      requestBody
	reply     reply
	memory    account
	counted   bool // towards MaxConcurrentHandlers
	abandoned bool // other goroutines may still use the session, so it is not reused
}

func acquireSession(c *connection) *session {
	s, _ := c.service.server.sessions.Get().(*session)
	if s == nil {
		s = &session{handlers: c.service.server.handlers.part()}
		s.in.usual = make([]byte, 0, inputSize)
		s.in.clear()
	}
	s.connection, s.parser.MaxHeadSize, s.parser.ChunksWin = c, c.service.maxHead, c.service.dialect.ChunksWin
	s.out.c, s.out.armed, s.out.pace.debt = c, 0, 0
	s.reply.framing.Server = c.service.name
	return s
}

func (s *session) release() {
	server := s.service.server
	server.memory.release(&s.memory)
	if s.abandoned {
		s.escaped = true
		return
	}
	if s.ending != stayOpen { // otherwise all is as it was
		s.in.clear()
		s.parser.Reset()
		s.out.buf, s.out.err = s.out.buf[:0], nil
		s.out.framed.clear()
		s.ending, s.cause = stayOpen, nil
	}
	s.connection, s.out.c = nil, nil
	server.sessions.Put(s)
}

// serveInput answers every request that has begun in the n bytes just read. It
// reports whether the connection still speaks HTTP/1, and then is idle.
func (s *session) serveInput(n int) (open bool) {
	s.in.commit(n)
	s.arrived = s.service.clock.exact()
	returned := false
	defer func() {
		if !returned {
			s.rescue(recover())
		}
	}()
	s.beginBlocking()
	s.report(StateActive)
	before := s.requests
	if n == 0 { // see refusesSilence
		s.answer(errHeadTimeout)
	}
	for s.ending == stayOpen && len(s.in.unread()) > 0 {
		s.serveRequest()
	}
	if s.ending == multiplex {
		s.multiplex(s.in.unread())
		returned = true
		return false
	}
	s.uncountHandler()
	onlyEmptyLines := s.requests == before
	if onlyEmptyLines && s.service.clock.coarse() > s.idleUntil+clockGrain {
		s.ending = closeNow
	}
	if open = s.conclude(); open && !onlyEmptyLines {
		s.idleUntil = s.service.clock.coarse() + s.service.idleTimeout
	}
	returned = true
	return open
}

// conclude sends what is left, and reports whether the connection stays open.
func (s *session) conclude() (open bool) {
	if s.ending == hijack {
		return false
	}
	if s.isBareOnLoop() {
		s.loop.EndBlocking()
		if s.ending != stayOpen && s.ending != reset {
			s.loop.HoldUntilClose()
		}
	}
	if !s.isBareOnLoop() || !s.out.tryFlush() {
		s.beginBlocking()
		if err := s.out.lockAndFlush(); err != nil {
			if s.ending != reset {
				s.countRefusal(err)
			}
			s.ending, s.cause = reset, err
		}
	}
	if s.ending != stayOpen {
		s.end()
		return false
	}
	if cap(s.in.buf) > inputSize {
		s.in.clear()
	}
	s.report(StateIdle)
	return true
}
