package tine

import "sync"

// A cancelSet holds the cancel functions of the requests that have a context, so
// that a worker can cancel them and still send their responses.
type cancelSet struct {
	mu        sync.Mutex
	cancels   map[*connection]func()
	cancelled bool
}

// set gives the cancel function of the request on c. Nil removes it.
func (s *cancelSet) set(c *connection, cancel func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case cancel == nil:
		delete(s.cancels, c)
	case s.cancelled:
		cancel()
	case s.cancels == nil:
		s.cancels = map[*connection]func(){c: cancel}
	default:
		s.cancels[c] = cancel
	}
}

// cancelAll also cancels each request that is set later.
func (s *cancelSet) cancelAll() {
	s.mu.Lock()
	cancels := s.cancels
	s.cancels, s.cancelled = nil, true
	s.mu.Unlock()
	for _, cancel := range cancels {
		cancel()
	}
}
