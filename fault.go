package tine

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"

	"github.com/tinehttp/tine/internal/fields"
)

// RequestError is a reason to refuse a request. Status is the code that answers
// it, and Reason names the cause without quoting the request. The values are
// shared, and must not be changed.
type RequestError = fields.Error

// PanicError is a panic, or a runtime.Goexit, in a handler or a hook.
type PanicError struct {
	Value any    // what was passed to panic
	Stack []byte // of the goroutine at that moment
}

// Error quotes the value, which may hold a client's text.
func (e *PanicError) Error() string { return fmt.Sprintf("panic: %q", fmt.Sprint(e.Value)) }

var (
	// ErrRequestEnded is returned by a read or a flush that comes too late.
	ErrRequestEnded = errors.New("tine: the request has ended")

	// ErrCannotHijack is returned by HijackNow for a request that came over HTTP/2.
	ErrCannotHijack = errors.New("tine: an HTTP/2 connection cannot be hijacked")

	// ErrNoResponseBody is returned by Flush when it has sent the head of a
	// response that can have no body, such as one to HEAD.
	ErrNoResponseBody = errors.New("tine: this response has no body")
)

var (
	errHeadTimeout      = &RequestError{Status: StatusRequestTimeout, Reason: "request head took too long to arrive"}
	errBodyTimeout      = &RequestError{Status: StatusRequestTimeout, Reason: "request body arrived too slowly"}
	errTooManyHandlers  = &RequestError{Status: StatusServiceUnavailable, Reason: "too many requests are in progress"}
	errNotSecured       = &RequestError{Status: StatusMisdirectedRequest, Reason: "an https URL was requested without TLS, and not by a trusted proxy"}
	errHiddenDotSegment = &RequestError{Status: StatusBadRequest, Reason: "the path has a dot segment that is hidden by percent-encoding"}
	errCannotSwitch     = &RequestError{Status: StatusBadRequest, Reason: "a request has to be HTTP/1.1 to switch protocols"}
)

// protect runs a step that calls users' code, and logs and returns its panic.
func (s *session) protect(step func(*session) error) (err error) {
	defer func() {
		if value := recover(); value != nil {
			err = s.logPanic(value)
		}
	}()
	return step(s)
}

func (c *connection) logPanic(value any) error {
	err := &PanicError{Value: value, Stack: debug.Stack()}
	c.service.logger.Printf("tine: serving %v: %v\n%s", c.remoteAddr(), err, err.Stack)
	return err
}

// rescue ends the connection of a goroutine that is on its way out, through
// runtime.Goexit or a panic that protect did not cover.
func (s *session) rescue(value any) {
	if value == nil {
		value = "runtime.Goexit was called"
	}
	defer s.endRescued()
	s.beginBlocking()
	s.cause = s.logPanic(value)
	s.abandoned = true
	s.uncountHandler()
	defer s.memory.Close()
	if s.retractReply() {
		var resp Response
		if ctx := s.ctx; ctx != nil && ctx.timeoutResponse.Load() == nil {
			ctx.copyLastingFields(&resp)
		}
		describe(&resp, s.cause)
		resp.SetConnectionClose()
		_ = s.sendWhole(&resp) // the connection ends either way
	}
	_ = s.out.lockAndFlush() // endRescued sees a failure
	if s.stream != nil {
		s.concludeStream()
	}
	s.tellObservers()
	s.reclaimStream()
	if s.ctx != nil && s.ctx.timeoutResponse.Load() == nil {
		s.ctx.life.end()
		s.recycleCtx(true)
	}
}

// endRescued is end for a session whose goroutine is on its way out. The caller has
// flushed the output.
func (s *session) endRescued() {
	switch {
	case s.stream != nil || s.mux != nil:
		s.close()
		return
	case s.left: // the connection is its hijacker's
		return
	case s.ending == reset || s.out.failure() != nil:
		s.ending = reset
	case s.ending != lingerLong:
		s.ending = lingerBriefly
	}
	s.end()
}

// refuse answers a fault in place of the handler.
func (s *session) refuse(fault error) {
	if err := s.out.failure(); err != nil { // the client has gone, which is no news
		s.ending, s.cause = reset, err
		s.countRefusal(err)
		return
	}
	s.countRefusal(fault)
	s.cause = fault
	s.logFault(fault)
	if !s.retractReply() {
		return
	}
	if s.protect(func(s *session) error { return s.sendRefusal(true) }) != nil && s.retractReply() {
		if s.protect(func(s *session) error { return s.sendRefusal(false) }) != nil {
			s.ending = reset
		}
	}
	// A client that is too slow has had its time.
	if refusal, ok := errors.AsType[*RequestError](fault); ok && refusal.Status == StatusRequestTimeout && s.ending == lingerLong {
		s.ending = lingerBriefly
	}
	if s.ending == stayOpen {
		s.cause = nil
	}
}

func (s *session) logFault(fault error) {
	if refusal, ok := errors.AsType[*RequestError](fault); ok {
		if refusal.Status == StatusServiceUnavailable {
			s.service.complain("tine: refusing requests: %v", refusal)
		}
	} else if errors.Is(fault, context.Canceled) && s.ctx.Context().Err() != nil {
		return // the client has left, and the body's source has noticed first
	} else if _, logged := errors.AsType[*PanicError](fault); !logged {
		s.service.logger.Printf("tine: serving %v: %q", s.remoteAddr(), fault)
	}
}

func (s *session) sendRefusal(withHook bool) error {
	ctx, fault := s.ctx, s.cause
	ctx.dropContent(StatusInternalServerError)
	describe(&ctx.Response, fault)
	if hook := s.service.errorHandler; hook != nil && withHook {
		hook(ctx, fault)
		if late := ctx.timeoutResponse.Load(); late != nil {
			s.answerTimeout(late)
			return nil
		}
		s.heedClose(&ctx.Response)
	}
	if s.headOrBodyFailed() {
		ctx.Response.SetConnectionClose()
	}
	return s.sendResponse(&ctx.Response)
}

// headOrBodyFailed reports whether the start of the next request is unknown.
func (s *session) headOrBodyFailed() (failed bool) {
	s.withBody(func() { failed = s.body.err != nil && !s.bodyDone() })
	return failed
}

// describe fills in the default response to a fault. A fault of the server's own
// is not for the client to read.
func describe(resp *Response, fault error) {
	status, reason := StatusInternalServerError, "internal server error"
	if refusal, ok := errors.AsType[*RequestError](fault); ok {
		status, reason = refusal.Status, refusal.Reason
	}
	if status == StatusServiceUnavailable {
		resp.Header.Set("Retry-After", "1")
	}
	resp.SetStatusCode(status)
	resp.AppendBodyString(reason)
	resp.AppendBodyString("\n")
}
