package tine

import (
	"io"

	"github.com/tinehttp/tine/internal/http1"
	"github.com/tinehttp/tine/internal/msgops"
)

// readBody is the Read of the request's body.
func (s *session) readBody(p []byte) (int, error) {
	b := &s.body
	direct := min(int64(len(p)), s.parser.Remaining())
	if s.stream != nil {
		direct = int64(len(p))
	}
	if direct > 0 && b.err == nil && len(b.pending) == 0 && len(s.in.unread()) == 0 {
		n := s.readPaced(p[:direct])
		s.parseBody(p[:n])
		s.tookBody(len(b.pending))
		b.pending, s.parser.Data = nil, nil // or they would keep p alive after the request
		if n > 0 && (b.err == nil || s.bodyDone()) {
			return n, nil
		}
		return 0, b.err
	}
	if err := s.awaitBody(true); err != nil {
		return 0, err
	}
	if len(b.pending) == 0 {
		return 0, io.EOF
	}
	n := copy(p, b.pending)
	s.tookBody(n)
	return n, nil
}

// tookBody drops n pending bytes, and notices if they were the last.
func (s *session) tookBody(n int) {
	b := &s.body
	if b.pending = b.pending[n:]; len(b.pending) == 0 && b.received == b.declared && b.err == nil {
		s.parseBody(nil)
	}
}

// awaitBody parses on until data is pending or the body has ended, which is no
// error. Without wait it stops when the input runs out.
func (s *session) awaitBody(wait bool) error {
	b := &s.body
	for len(b.pending) == 0 && b.err == nil {
		s.in.consume(s.parseBody(s.in.unread()))
		if len(b.pending) > 0 || b.err != nil || !wait {
			break
		}
		var space []byte
		if space, b.err = s.inputSpace(); b.err == nil {
			s.in.commit(s.readPaced(space))
		}
	}
	if s.bodyDone() {
		return nil
	}
	return b.err
}

// parseBody takes one event from in, and returns the bytes that it consumed.
func (s *session) parseBody(in []byte) int {
	b := &s.body
	event, n, err := s.parser.Next(in)
	switch {
	case err != nil:
		b.err = err
	case event == http1.GotEnd:
		s.endWithTrailer()
		return n
	case event == http1.GotBody:
		b.pending = s.parser.Data
		b.received += int64(len(b.pending))
	}
	if b.err == nil && s.parser.Remaining() > b.limit-b.received {
		b.err, b.pending = ErrBodyTooLarge, nil
	}
	return n
}

// endWithTrailer ends the body, after the parser has taken its trailer.
func (s *session) endWithTrailer() {
	b, trailer := &s.body, &s.parser.Trailer
	if len(trailer.Fields) > 0 {
		b.err = s.reserveHead(trailer)
		if b.err != nil {
			return
		}
		msgops.LoadRequestTrailer(&s.ctx.Request, trailer)
	}
	b.err, b.done = io.EOF, true
}

// readPaced waits for more of the body. A failure is left in s.body.err.
func (s *session) readPaced(p []byte) int {
	b, svc := &s.body, s.service
	if b.received == 0 {
		s.sendContinue()
	}
	if s.stream != nil {
		return s.readStream(p)
	}
	start := svc.clock.coarse()
	n, err := s.readAfter(p, func() {
		b.arming.Lock()
		defer b.arming.Unlock()
		_ = s.conn.SetReadDeadline(b.pace.deadline(svc, start)) // a closed connection fails the read too
		s.awaitClient()
	})
	b.err = s.heardClient(n)
	if b.err != nil {
		return 0
	}
	s.recordRead(start, int64(n))
	b.err, b.readErr = readFault(err, errBodyTimeout), err
	return n
}

// recordRead accounts for a wait that began at start, and in which n bytes came.
func (s *session) recordRead(start instant, n int64) {
	waited := s.service.clock.coarse() - start
	s.body.waited += waited
	s.body.pace.record(s.service.pace, waited, n)
}
