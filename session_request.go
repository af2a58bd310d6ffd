package tine

import (
	"bytes"

	"github.com/tinehttp/tine/internal/buffers"
	"github.com/tinehttp/tine/internal/limit"
	"github.com/tinehttp/tine/internal/msgops"
	"github.com/tinehttp/tine/internal/stats"
)

// requestFacts are what the response depends on, safe from changes by the handler.
type requestFacts struct {
	http11, close, hasBody   bool
	isGet, isHead, isConnect bool
	ordinary                 bool // HTTP/1.1, kept alive, and neither HEAD nor CONNECT
}

func (s *session) serveRequest() {
	found, err := s.readHead()
	if found {
		err = s.reserveHead(&s.parser.Head.Section)
	}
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
	s.requests++
	s.beginCtx()
	msgops.SetReservation(&s.ctx.Request, &s.ctx.Response, s.memory)
	head, facts := &s.parser.Head, &s.request
	if fault != nil {
		*facts = requestFacts{http11: true, isHead: bytes.HasPrefix(s.refusedHead(), []byte(MethodHead+" "))}
		head.Length, head.ExpectContinue = 0, false
	} else {
		msgops.LoadRequestHead(&s.ctx.Request, head, s.secure)
		if s.service.proxies.field != "" {
			s.out.mu.Lock() // a timer that sends earlier responses asks for the client's address
			s.believeForwarded()
			s.out.mu.Unlock()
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
	if s.parser.Head.Authority.End != 0 && s.isMisdirected() {
		return errNotSecured
	}
	if msgops.HidesDotSegment(ctx.RequestURI()) && !svc.dialect.Lenient {
		return errHiddenDotSegment
	}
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
	// A response to GET can still be refused once its size is known; see reserveResponse.
	if !s.request.isGet && !s.request.isHead && svc.server.memory.Exceeded() && !s.memory.AwaitRoom() {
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
	late := s.ctx.timeoutResponse.Load() != nil
	if !late { // the ctx may be kept, and the reservation serves other requests
		msgops.SetReservation(&s.ctx.Request, &s.ctx.Response, nil)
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
	if late && s.ctx != nil {
		limit.Abandon(s.memory, s.ctx)
	}
	s.releaseMemory()
}
