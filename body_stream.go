package tine

import (
	"errors"
	"sync"
	"sync/atomic"
	"time"
)

// StopRequestBody ends the reading of a streamed body: a read that waits in another
// goroutine fails with ErrRequestEnded, as do all later ones. The server deals with
// the rest as with any body that was left unread. Any goroutine may call it while
// the handler runs.
func (ctx *RequestCtx) StopRequestBody() {
	if ctx.session != nil {
		ctx.session.reclaimStream()
	}
}

// reclaimStream takes a streamed body back from whichever goroutine has it.
func (s *session) reclaimStream() {
	stream := s.body.stream
	if stream == nil {
		return
	}
	stream.reclaimed.Do(func() {
		if !stream.mu.TryLock() {
			stream.interrupted.Store(true)
			_ = s.setReadDeadline(time.Unix(1, 0)) // a closed connection ends the read too
			stream.mu.Lock()
		}
		stream.session = nil
		stream.mu.Unlock()
	})
}

// A bodyStream is the reader that a handler gets. It is made anew for each
// request, so one that is kept cannot read the body of another.
type bodyStream struct {
	mu          sync.Mutex
	session     *session // nil once the request has ended
	reclaimed   sync.Once
	interrupted atomic.Bool
}

func (r *bodyStream) Read(p []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.session == nil {
		return 0, ErrRequestEnded
	}
	n, err := r.session.readBody(p)
	return n, r.excuse(err)
}

// ReadAll is how Request.Body reads the stream, under the limits on memory.
func (r *bodyStream) ReadAll() ([]byte, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.session == nil {
		return nil, ErrRequestEnded
	}
	body, err := r.session.collect()
	return body, r.excuse(err)
}

// excuse keeps the timeout that reclaimStream has caused from counting as the client's fault.
func (r *bodyStream) excuse(err error) error {
	if r.interrupted.Load() && errors.Is(err, errBodyTimeout) {
		r.session.body.err, r.session = nil, nil
		return ErrRequestEnded
	}
	return err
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

func (s *session) streamBody() error {
	size := int(s.body.declared)
	if int64(size) != s.body.declared {
		size = -1
	}
	s.body.stream = &bodyStream{session: s}
	s.ctx.Request.SetBodyStream(s.body.stream, size)
	if err := s.out.lockAndFlush(); err != nil {
		return err
	}
	s.chargeBuffers()
	return nil
}

// streamFault returns what went wrong with a streamed request body, if anything.
func (s *session) streamFault() (err error) {
	if s.body.stream != nil {
		s.withBody(func() {
			if !s.bodyDone() {
				err = s.body.err
			}
			if err == nil && s.memory.Denied() { // as by a form, which FormValue cannot tell
				err = errNoMemory
			}
		})
	}
	return err
}
