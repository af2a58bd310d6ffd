package tine

import (
	"errors"
	"os"

	"github.com/tinehttp/tine/internal/stats"
)

// countAnswer records a response, whole or not, before its last write.
func (s *session) countAnswer() {
	if s.reply.status != 0 {
		end := s.service.clock.exact()
		s.service.stats.Answered(s.reply.status, end-s.arrived)
		s.arrived = end
	}
}

// countUntimed is countAnswer for a program that shows no durations.
func (s *session) countUntimed() {
	if stats.Supervised && s.reply.status != 0 {
		s.service.stats.AnsweredUntimed()
	}
}

// countRefusal records fault if it is a limit.
func (c *connection) countRefusal(fault error) {
	refusal, _ := errors.AsType[*RequestError](fault)
	var limit stats.Limit
	switch {
	case refusal == errBodyTimeout, errors.Is(fault, os.ErrDeadlineExceeded):
		limit = stats.Stall
	case refusal == nil:
		return
	case refusal == errHeadTimeout:
		limit = stats.HeadTimeout
	case refusal == errTooManyHandlers:
		limit = stats.Handlers
	case refusal == errNoMemory:
		limit = stats.BufferedBytes
	case refusal.Status == StatusRequestEntityTooLarge:
		limit = stats.BodySize
	case refusal.Status == StatusRequestURITooLong, refusal.Status == StatusRequestHeaderFieldsTooLarge:
		limit = stats.HeadSize
	default:
		return
	}
	c.service.stats.Refused(limit)
}
