package tine

import (
	"net/netip"
	"sync/atomic"

	"github.com/tinehttp/tine/internal/http1"
	"github.com/tinehttp/tine/internal/limit"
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

	// An HTTP/1 connection's part in the memory budget.
	account     limit.Account
	reservation limit.Reservation

	// Of the request in progress.
	ctx            *RequestCtx
	request        requestFacts
	body           requestBody
	reply          reply
	memory         *limit.Reservation // its own, or the stream's
	reading        limit.Wait
	forwarded      netip.Addr // the client's address, if a trusted proxy has named it
	buffersCharged int64      // see chargeBuffers
	counted        bool       // towards MaxConcurrentHandlers
	abandoned      bool       // other goroutines may still use the session, so it is not reused
}

func acquireSession(c *connection) *session {
	s, _ := c.service.server.sessions.Get().(*session)
	if s == nil {
		s = &session{handlers: c.service.server.handlers.Part()}
		s.account.Init(&c.service.server.memory, s)
		s.reservation.Init(&s.account)
		s.in.usual = make([]byte, 0, inputSize)
		s.in.clear()
	}
	s.connection, s.parser.MaxHeadSize, s.parser.ChunksWin = c, c.service.maxHead, c.service.dialect.ChunksWin
	s.parser.MaxFields = c.service.maxFields
	s.memory = &s.reservation
	if c.stream != nil {
		s.memory = &c.stream.Memory
	}
	s.out.memory = s.memory
	s.out.c, s.out.armed, s.out.pace.debt = c, 0, 0
	s.reply.framing.Server = c.service.name
	return s
}

func (s *session) release() {
	server := s.service.server
	s.releaseMemory()
	if s.abandoned {
		s.escaped = true
		return
	}
	if s.out.grown.Load() && !server.memory.Plentiful() {
		s.dropBuffers() // or the next small request would be charged for them
	}
	if s.ending != stayOpen { // otherwise all is as it was
		s.dropInput()
		s.parser.Reset()
		s.out.buf, s.out.err = s.out.buf[:0], nil
		s.out.framed.clear()
		s.ending, s.cause = stayOpen, nil
	}
	s.connection, s.out.c, s.memory, s.out.memory = nil, nil, nil, nil
	s.forwarded = netip.Addr{}
	server.sessions.Put(s)
}

// serveInput answers every request that has begun in the n bytes just read. It
// reports whether the connection still speaks HTTP/1, and then is idle.
func (s *session) serveInput(n int) (open bool) {
	s.in.commit(n)
	s.arrived = s.service.clock.exact()
	idle := s.status.set(statusAt(limit.Working, s.arrived))
	if idle == 0 { // the shedder is closing the connection
		s.ending = closeNow
		s.close()
		return false
	}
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
	open = s.conclude()
	if open && !onlyEmptyLines {
		now := s.service.clock.coarse()
		s.idleUntil, idle = now+s.service.idleTimeout, statusAt(limit.Idle, now)
	}
	if open {
		s.status.set(idle)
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
		s.chargeBuffers()
		if err := s.out.lockAndFlush(); err != nil {
			if s.ending != reset {
				s.countRefusal(err)
			}
			s.ending, s.cause = reset, err
		}
	}
	if s.ending != stayOpen {
		if s.ending != closeNow { // it may linger
			s.markWaiting()
			s.dropBuffers()
			s.releaseMemory()
		}
		s.end()
		return false
	}
	if cap(s.in.buf) > inputSize {
		s.dropInput()
	}
	if s.portable != nil && s.out.grown.Load() {
		s.idleWithBuffers()
	}
	s.report(StateIdle)
	return true
}
