package tine

// maxDiscard is how much of an unread body is skipped to keep the connection.
const maxDiscard = 256 << 10

// skipBuffered drops as much of an unwanted body as has already arrived.
func (s *session) skipBuffered() {
	for s.tookBody(len(s.body.pending)); s.awaitBody(false) == nil && len(s.body.pending) > 0; {
		s.tookBody(len(s.body.pending))
	}
}

// canSkipRest reports whether the connection is worth keeping for what is left.
func (s *session) canSkipRest() bool {
	b := &s.body
	return b.err == nil && b.declared > 0 && b.declared-b.received <= maxDiscard
}

// endBody takes a streamed body back, and skips what nobody read, so that none of
// it is taken for a request.
func (s *session) endBody() {
	b := &s.body
	if s.stream != nil {
		s.concludeStream() // which also ends a read
		s.reclaimStream()
		return
	}
	if b.stream != nil {
		s.reclaimStream()
		if len(s.in.unread()) > 0 {
			_ = s.out.lockAndFlush() // the next request may block; conclude sees a failure
		}
	}
	if s.ending != stayOpen || s.bodyDone() {
		return
	}
	s.uncountHandler()
	b.limit = min(b.limit, b.received+maxDiscard)
	b.pace.debt = 0
	b.pace.dropOverride()
	_ = s.out.lockAndFlush() // the client may want the answer first; conclude sees a failure
	for s.skipBuffered(); b.err == nil; s.skipBuffered() {
		_ = s.awaitBody(true) // kept in b.err
	}
	if !s.bodyDone() {
		s.ending = lingerLong
	}
}
