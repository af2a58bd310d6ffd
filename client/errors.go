package client

import (
	"errors"
	"fmt"
	"io"
	"net"

	"github.com/tinehttp/tine/internal/fields"
	"github.com/tinehttp/tine/message"
)

// Causes of an Error, for errors.Is. Others are the context's error, those of packages
// net and crypto/tls, and io.ErrUnexpectedEOF for a response that was cut short.
var (
	// ErrTimeout means that a time limit has passed: the Client's, the request's or the context's.
	ErrTimeout = errors.New("timed out")
	// ErrNoFreeConn means that the host has MaxConnsPerHost connections, and none came free.
	ErrNoFreeConn = errors.New("no free connection")
	// ErrConnectionClosed means that the connection ended before any of the response came.
	ErrConnectionClosed = errors.New("the server closed the connection without a response")
	// ErrUploadCut means that the server accepted the request early, and the rest of it
	// could not be sent.
	ErrUploadCut = errors.New("the request was accepted before its end, and was not sent whole")
	// ErrInvalidURL means that a request or a redirect has no http or https URL with a valid host.
	ErrInvalidURL = errors.New("invalid URL")
	// ErrInvalidResponse means that the response is not HTTP/1, or its framing is ambiguous.
	ErrInvalidResponse = errors.New("invalid response")
	// ErrHeadTooLarge means that a response exceeds MaxHeaderBytes, or has too many fields.
	ErrHeadTooLarge error = fields.ErrHeadTooLarge
	// ErrBodyTooLarge means that a response exceeds MaxResponseBodySize.
	ErrBodyTooLarge = message.ErrBodyTooLarge
	// ErrTooManyRedirects means that one more redirect came than may be followed.
	ErrTooManyRedirects = errors.New("too many redirects")
)

var (
	errStale          = errors.New("the idle connection is no longer usable")
	errHandedOver     = errors.New("the connection is the caller's")
	errEarlySwitch    = errors.New("the server switched protocols before it had the whole request")
	errNoClosureAlert = fmt.Errorf("%w: TLS ended without a closure alert, so a body of no stated length may be cut (see Client.AllowCutTLS)", io.ErrUnexpectedEOF)
	errStreamClosed   = errors.New("the response's stream is closed")
	errStreamSilent   = fmt.Errorf("%w: the body stream has neither ended nor gone on", ErrTimeout)
	errRedirectBody   = errors.New("the body of the redirect is not wanted")
	errStreamTooLong  = errors.New("the body stream is longer than its declared size")
	errStreamTooShort = errors.New("the body stream is shorter than its declared size")
)

// Step is the part of a call that failed.
type Step string

// The steps of a call, in order.
const (
	StepPrepare    Step = "prepare request"
	StepWait       Step = "wait for connection"
	StepDial       Step = "dial"
	StepProxy      Step = "connect through proxy"
	StepHandshake  Step = "TLS handshake"
	StepWrite      Step = "write request"
	StepReadHead   Step = "read response head"
	StepReadBody   Step = "read response body"
	StepDecompress Step = "decompress response"
	StepRedirect   Step = "follow redirect"
)

// Error is the failure of a call. It holds no path, query or password, so it can be logged.
type Error struct {
	Host string // as in the URL or Client.Address; empty if there is none
	Step Step
	Sent bool // some of the request was sent, so the server may have acted on it
	Err  error
}

// Error names the host, the step and the cause.
func (e *Error) Error() string {
	text := string(e.Step) + ": " + e.Err.Error()
	if e.Host != "" {
		text = e.Host + ": " + text
	}
	return "tine: " + text
}

// Unwrap returns the cause.
func (e *Error) Unwrap() error { return e.Err }

// Is makes every kind of timeout match ErrTimeout.
func (e *Error) Is(target error) bool { return target == ErrTimeout && e.Timeout() }

// Timeout reports whether a time limit has passed.
func (e *Error) Timeout() bool {
	cause, ok := errors.AsType[net.Error](e.Err)
	return (ok && cause.Timeout()) || errors.Is(e.Err, ErrTimeout)
}
