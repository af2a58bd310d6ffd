package tine

// AcceptPartialBody has the handler's response sent although a read of the streamed body
// has failed. Without it, a status below 400 gives way to the refusal, since the handler
// may have taken part of a body for the whole. Call it after the failed read, as for an
// upload that can be resumed. An HTTP/1 connection closes after the response.
func (ctx *RequestCtx) AcceptPartialBody() {
	if s := ctx.session; s != nil && s.streamFault() != nil {
		s.reclaimStream()
		s.body.stream = nil
	}
}

// Failure returns the limit on the body's size, and the connection's error behind a
// failed read, if there is one. Package nethttp makes net/http's errors of them.
func (r *bodyStream) Failure() (limit int64, cause error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	s := r.session
	switch {
	case s == nil:
		return 0, nil
	case s.stream != nil: // it does not read from the connection
		return s.body.limit, nil
	}
	return s.body.limit, s.body.readErr
}
