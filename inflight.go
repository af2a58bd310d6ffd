package tine

import "github.com/tinehttp/tine/internal/limit"

// countHandler reports false if the request is one too many. The count stands for
// the later requests of the same read.
func (s *session) countHandler() bool {
	if s.counted {
		return true
	}
	s.counted = true
	s.handlers.Add(1)

	// An HTTP/1 connection has one handler at most, which mostly spares the sum.
	svc := s.service
	tracked := limit.TrackedAbove(svc.maxHandlers)
	if int64(svc.stats.Open()) <= tracked && !svc.server.multiplexed.Load() {
		return true
	}
	inflight := svc.server.handlers.Sum()
	if inflight > tracked && !s.memory.AdmitHandler(inflight, svc.maxHandlers) {
		s.uncountHandler()
	}
	return s.counted
}

func (s *session) uncountHandler() {
	if s.counted {
		s.counted = false
		s.handlers.Add(-1)
		s.memory.ReleaseHandler()
	}
}
