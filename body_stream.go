package tine

import (
	"sync"
	"time"
)

// reclaimStream waits out a read by a goroutine that the handler left behind.
func (s *session) reclaimStream() {
	stream := s.body.stream
	if stream == nil {
		return
	}
	if !stream.mu.TryLock() {
		_ = s.out.lockAndFlush() // conclude sees a failure
		if s.ending != stayOpen {
			_ = s.setReadDeadline(time.Unix(1, 0))
		}
		stream.mu.Lock()
	}
	stream.session = nil
	stream.mu.Unlock()
}

// A bodyStream is the reader that a handler gets. It is made anew for each
// request, so one that is kept cannot read the body of another.
type bodyStream struct {
	mu      sync.Mutex
	session *session // nil once the request has ended
}

func (r *bodyStream) Read(p []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.session == nil {
		return 0, ErrRequestEnded
	}
	return r.session.readBody(p)
}

// ReadAll is how Request.Body reads the stream, under the limits on memory.
func (r *bodyStream) ReadAll() ([]byte, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.session == nil {
		return nil, ErrRequestEnded
	}
	return r.session.collect()
}

// withBody calls f unless another goroutine is reading the body just now.
func (s *session) withBody(f func()) {
	if stream := s.body.stream; stream == nil {
		f()
	} else if stream.mu.TryLock() {
		defer stream.mu.Unlock()
		f()
	}
}
