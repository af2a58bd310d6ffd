package tine

import (
	"errors"
	"os"

	"github.com/tinehttp/tine/internal/fields"
	"github.com/tinehttp/tine/internal/http1"
	"github.com/tinehttp/tine/internal/http2"
)

// readHead finds nothing if the input held only empty lines.
func (s *session) readHead() (found bool, _ error) {
	var deadline instant
	lookedAgain := false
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
			s.chargeBuffers()
			deadline = s.service.clock.coarse() + s.service.headTimeout
			if s.requests == 0 {
				deadline = s.opened + s.service.headTimeout
			}
		}
		err = s.readMoreHead(deadline)
		if errors.Is(err, errHeadTimeout) && !lookedAgain {
			deadline, lookedAgain = s.service.clock.refresh()+lastLook, true
		} else if err != nil {
			return false, err
		}
	}
}

func (s *session) readMoreHead(deadline instant) error {
	space, err := s.inputSpace()
	if err != nil {
		return err
	}
	n, err := s.readAfter(space, func() {
		_ = s.conn.SetReadDeadline(s.service.clock.deadline(deadline)) // a closed connection fails the read too
		s.awaitClient()
	})
	if err := s.heardClient(n); err != nil {
		return err
	}
	s.in.commit(n)
	s.arrived = s.service.clock.exact()
	return readFault(err, errHeadTimeout)
}

// inputSpace grows a full input buffer. The parser's limits keep that finite.
func (s *session) inputSpace() ([]byte, error) {
	if len(s.in.space()) == 0 {
		more := int64(cap(s.in.buf))
		if !s.memory.Reserve(more) {
			return nil, errNoMemory
		}
		s.buffersCharged += more
		s.out.noteGrowth()
		s.in.grow()
	}
	return s.in.space(), nil
}

// readFault turns the failure of a read within a request into a refusal.
func readFault(err error, timeout *RequestError) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, os.ErrDeadlineExceeded):
		return timeout
	case errors.Is(err, http2.ErrNoMemory):
		return errNoMemory
	}
	return fields.ErrIncomplete
}
