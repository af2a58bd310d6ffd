package tine

// countHandler reports false if the request is one too many. The count stands for
// the later requests of the same read.
func (s *session) countHandler() bool {
	if !s.counted {
		s.counted = true
		s.handlers.Add(1)
		// An HTTP/1 connection has one handler at most, which mostly spares the sum.
		svc := s.service
		if int64(svc.stats.Open()) > svc.untrackedHandlers || svc.server.multiplexed.Load() {
			s.admitHandler()
		}
	}
	return s.counted
}

func (s *session) admitHandler() {
	svc := s.service
	inflight := svc.server.handlers.Sum()
	if inflight > svc.untrackedHandlers && !s.memory.AdmitHandler(inflight, svc.maxHandlers) {
		s.uncountHandler()
	}
}

func (s *session) uncountHandler() {
	if s.counted {
		s.counted = false
		s.handlers.Add(-1)
		s.memory.ReleaseHandler()
	}
}
