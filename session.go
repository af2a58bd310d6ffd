package tine

import (
	"bytes"
	"sync/atomic"

	"github.com/tinehttp/tine/internal/buffers"
	"github.com/tinehttp/tine/internal/http1"
	"github.com/tinehttp/tine/internal/poison"
	"github.com/tinehttp/tine/internal/stats"
	"github.com/tinehttp/tine/message"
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

// requestFacts are what the response depends on, safe from changes by the handler.
type requestFacts struct {
	http11, close, hasBody   bool
	isGet, isHead, isConnect bool
	ordinary                 bool // HTTP/1.1, kept alive, and neither HEAD nor CONNECT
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

func (s *session) serveRequest() {
	found, err := s.readHead()
	switch {
	case err != nil && s.requests == 0 && s.startsHTTP2(err):
		s.ending = multiplex
	case found || err != nil:
		s.answer(err)
	}
}

// answer serves the request whose head has been parsed, or refuses it for err.
func (s *session) answer(err error) {
	s.beginRequest(err)
	if err == nil {
		err = s.protect((*session).handleAndRespond)
	}
	if late := s.ctx.timeoutResponse.Load(); late != nil {
		s.answerTimeout(late)
	} else if err != nil {
		s.refuse(err)
	}
	s.endRequest()
}

func (s *session) handleAndRespond() error {
	if err := s.handle(); err != nil || s.ctx.timeoutResponse.Load() != nil {
		return err
	}
	return s.respond()
}

// beginRequest sets up for the head that was read, or for the fault in its place.
func (s *session) beginRequest(fault error) {
	if s.ctx == nil || s.ctx.timeoutResponse.Load() != nil {
		s.ctx = new(RequestCtx)
	}
	s.requests++
	s.ctx.begin(s)
	head, facts := &s.parser.Head, &s.request
	if fault != nil {
		*facts = requestFacts{http11: true, isHead: bytes.HasPrefix(s.refusedHead(), []byte(MethodHead+" "))}
		head.Length, head.ExpectContinue = 0, false
	} else {
		message.LoadRequestHead(&s.ctx.Request, head, s.secure)
		if s.service.proxies.field != "" {
			s.believeForwarded()
		}
		method := head.Method.Of(head.Bytes)
		facts.http11, facts.close, facts.hasBody = head.HTTP11, head.Close, head.Length != 0
		facts.isGet, facts.isHead, facts.isConnect = string(method) == MethodGet, string(method) == MethodHead, string(method) == MethodConnect
		facts.ordinary = facts.http11 && !facts.close && !facts.isHead && !facts.isConnect && s.stream == nil
	}
	s.beginBody(head.Length, fault)
	s.reply.begin(head.ExpectContinue)
	if s.out.pace.override.Load() != nil {
		s.out.endOverride()
	}
}

// refusedHead returns the text of a request that did not get past its head.
func (s *session) refusedHead() []byte {
	if s.stream != nil {
		return s.stream.Head
	}
	return s.in.unread()
}

// handle takes a request from its head to the end of its handler.
func (s *session) handle() error {
	svc, ctx := s.service, s.ctx
	var verdict Admission
	if svc.admit != nil {
		if !s.countHandler() {
			return errTooManyHandlers
		}
		if verdict = svc.admit(ctx); verdict.Refuse {
			if ctx.Response.StatusCode() == StatusOK {
				ctx.SetStatusCode(StatusForbidden)
			}
			return nil
		}
	}
	if s.request.hasBody {
		if err := s.receiveBody(verdict); err != nil {
			return err
		}
	}
	// A response to GET can still be refused once its size is known; see respond.
	if !s.request.isGet && !s.request.isHead && !s.reserve(0) {
		return errNoMemory
	}
	if !s.countHandler() {
		return errTooManyHandlers
	}
	svc.handler(ctx)
	return nil
}

// endRequest leaves the input at the next request, and lets go of this one.
func (s *session) endRequest() {
	// A pipelined request's turn begins here.
	if stats.Shown {
		s.countAnswer()
	} else {
		s.countUntimed()
		s.arrived = max(s.arrived, s.service.clock.coarse())
	}
	if len(s.reply.observers) > 0 {
		s.tellObservers()
	}
	if s.ending == hijack {
		s.hijack()
	} else {
		kept := s.ctx.life.end()
		s.endBody()
		s.recycleCtx(kept)
	}
	if s.body.buffer != nil && !s.abandoned {
		buffers.Put(s.body.buffer)
		s.body.buffer = nil
	}
	s.service.server.memory.release(&s.memory)
}

func (s *session) recycleCtx(kept bool) {
	if s.ctx.timeoutResponse.Load() != nil {
		s.abandoned, s.ending = true, max(s.ending, lingerBriefly)
		return // all of it still belongs to the late handler
	}
	switch {
	case kept, poison.Enabled:
		s.escaped = true
		_ = s.protect(func(s *session) error { s.ctx.retire(); return nil }) // a panic is logged
		s.ctx = nil
	case s.reply.closesNothing:
		s.ctx.reset()
	case s.protect(func(s *session) error { s.ctx.reset(); return nil }) != nil:
		s.ctx = nil
	}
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

// bodyDone reports whether the request has been read to its end.
func (s *session) bodyDone() bool { return s.body.done }
