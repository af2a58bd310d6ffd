package tine

import (
	"errors"
	"fmt"

	"github.com/tinehttp/tine/internal/fields"
	"github.com/tinehttp/tine/internal/quirks"
	"github.com/tinehttp/tine/internal/stream"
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
	// ErrServerClosed is returned by a Serve method that is called after Shutdown.
	ErrServerClosed = errors.New("tine: server is shut down")

	// ErrRequestEnded is returned by a read or a flush that comes too late.
	ErrRequestEnded = stream.ErrEnded

	// ErrNilConnection is returned by methods that need the server's connection, on a
	// RequestCtx that has none.
	ErrNilConnection = quirks.NewError("tine: the request has no connection")

	// ErrCannotHijack is returned by HijackNow for a request that came over HTTP/2.
	ErrCannotHijack = errors.New("tine: an HTTP/2 connection cannot be hijacked")

	// ErrNoResponseBody is returned by Flush when it has sent the head of a
	// response that can have no body, such as one to HEAD.
	ErrNoResponseBody = errors.New("tine: this response has no body")
)

var (
	errTooManyHandlers  = &RequestError{Status: StatusServiceUnavailable, Reason: "too many requests are in progress"}
	errNotSecured       = &RequestError{Status: StatusMisdirectedRequest, Reason: "an https URL was requested without TLS, and not by a trusted proxy"}
	errHiddenDotSegment = &RequestError{Status: StatusBadRequest, Reason: "the path has a dot segment that is hidden by percent-encoding"}
	errCannotSwitch     = &RequestError{Status: StatusBadRequest, Reason: "a request has to be HTTP/1.1 to switch protocols"}

	errLongerThanDeclared = errors.New("response body is longer than its Content-Length")
	errDraining           = errors.New("tine: the server is draining")
)
