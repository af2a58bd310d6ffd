package tine

import (
	"errors"
	"os"

	"github.com/tinehttp/tine/internal/http1"
)

// headOverhead is what doubling the input buffer is charged, in buffers: a large
// head is also copied into the header, and indexed.
const headOverhead = 3

// readHead finds nothing if the input held only empty lines.
func (s *session) readHead() (found bool, _ error) {
	var deadline instant
	for {
		event, n, err := s.parser.Next(s.in.unread())
		s.in.consume(n)
		if event == http1.GotHead || err != nil || len(s.in.unread()) == 0 {
			return event == http1.GotHead, err
		}
		if deadline == 0 {
			s.uncountHandler()
			// A finished answer must not wait on a slow sender, who is not charged the time.
			if err := s.out.lockAndFlush(); err != nil {
				return false, err
			}
			if deadline = s.service.clock.coarse() + s.service.headTimeout; s.requests == 0 {
				deadline = s.opened + s.service.headTimeout
			}
		}
		if err := s.readMoreHead(deadline); err != nil {
			return false, err
		}
	}
}

func (s *session) readMoreHead(deadline instant) error {
	space, err := s.inputSpace()
	if err != nil {
		return err
	}
	n, err := s.read(space, s.service.clock.deadline(deadline))
	s.in.commit(n)
	s.arrived = s.service.clock.exact()
	return readFault(err, errHeadTimeout)
}

// inputSpace grows a full input buffer. The parser's limits keep that finite.
func (s *session) inputSpace() ([]byte, error) {
	if len(s.in.space()) == 0 {
		if !s.reserve(headOverhead * cap(s.in.buf)) {
			return nil, errNoMemory
		}
		s.in.grow()
	}
	return s.in.space(), nil
}

func (s *session) reserve(n int) bool {
	return s.service.server.memory.reserve(&s.memory, int64(n), s.service.maxBuffered)
}

// readFault turns the failure of a read within a request into a refusal.
func readFault(err error, timeout *RequestError) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, os.ErrDeadlineExceeded):
		return timeout
	}
	return http1.ErrIncomplete
}
