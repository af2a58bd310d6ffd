package tine

import (
	"sync/atomic"

	"golang.org/x/sys/cpu"
)

// A headcount counts the requests in handlers. It is in parts, because cores that
// all write to one word spend longer on that than on a small request.
type headcount struct {
	parts [16]struct {
		n atomic.Int64
		_ cpu.CacheLinePad
	}
	dealt       atomic.Uint32
	multiplexed atomic.Bool // there has been an HTTP/2 connection
}

// part returns a counter for a session to keep.
func (h *headcount) part() *atomic.Int64 { return &h.parts[h.dealt.Add(1)%uint32(len(h.parts))].n }

func (h *headcount) sum() (n int64) {
	for i := range h.parts {
		n += h.parts[i].n.Load()
	}
	return n
}

// countHandler reports false if the request is one too many. The count stands for
// the later requests of the same read.
func (s *session) countHandler() bool {
	if !s.counted {
		s.counted = true
		s.handlers.Add(1)
		// An HTTP/1 connection has one handler at most, which mostly spares the sum.
		svc, all := s.service, &s.service.server.handlers
		if (int64(svc.stats.Open()) > svc.maxHandlers || all.multiplexed.Load()) && all.sum() > svc.maxHandlers {
			s.uncountHandler()
		}
	}
	return s.counted
}

func (s *session) uncountHandler() {
	if s.counted {
		s.counted = false
		s.handlers.Add(-1)
	}
}
