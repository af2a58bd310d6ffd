package tine

// AfterResponse has f called once the response has ended, whole or not, with the
// status that the client was given (zero if none) and the bytes of body that the
// connection took. Those are the server's own if it answered in the handler's
// place, as after a panic. f must not use ctx, and the response's last write waits
// for it.
//
// Only the handler's goroutine may call AfterResponse. Without a server it does
// nothing, and reports false.
func (ctx *RequestCtx) AfterResponse(f func(status int, bodyBytes int64)) bool {
	if ctx.session == nil {
		return false
	}
	r := &ctx.session.reply
	r.observers = append(r.observers, f)
	return true
}

// tellObservers calls what AfterResponse was given, the latest first.
func (s *session) tellObservers() {
	r := &s.reply
	s.out.mu.Lock()
	status, sent := r.status, r.sent
	s.out.mu.Unlock()
	if status == 0 {
		sent = 0 // it is the last response's
	}
	for last := len(r.observers) - 1; last >= 0; last-- {
		f := r.observers[last]
		r.observers[last], r.observers = nil, r.observers[:last]
		_ = s.protect(func(*session) error { f(status, sent); return nil }) // a panic is logged
	}
}
