package fasthttp

import (
	"bufio"
	"errors"
	"io"
	"net"
	"os"
	"strconv"
	"strings"

	"github.com/tinehttp/tine"
)

// The reasons for which a Server refuses a connection or a request.
var (
	ErrPerIPConnLimit   = errors.New("fasthttp: too many connections per ip")
	ErrConcurrencyLimit = errors.New("fasthttp: too many connections for Server.Concurrency")
	ErrGetOnly          = errors.New("fasthttp: non-get request received")
	ErrSmallReadBuffer  = errors.New("fasthttp: small read buffer. increase readbuffersize")
)

// ErrNilConnection is returned when a deadline is set on a RequestCtx without a connection.
var ErrNilConnection = tine.ErrNilConnection

// The faults of a message, as the Read methods and Server.ErrorHandler give them.
// Each is the parser's own error for the sample beside it. The parser tells fewer
// cases apart than there are names, so some are equal.
var (
	ErrUnsupportedRequestMethod      = requestFault("G(T / HTTP/1.1\r\n\r\n")
	ErrMissingRequestMethod          = requestFault(" / HTTP/1.1\r\n\r\n")
	ErrExtraWhitespaceInRequestLine  = requestFault("GET  / HTTP/1.1\r\n\r\n")
	ErrRequestFirstLineMissingSpace  = requestFault("GET\r\n\r\n")
	ErrEmptyRequestURI               = requestFault("GET  HTTP/1.1\r\n\r\n")
	ErrDuplicateContentLength        = requestFault(samplePost + "Content-Length: 1\r\nContent-Length: 2\r\n\r\n")
	ErrNonNumericChars               = requestFault(samplePost + "Content-Length: x\r\n\r\n")
	ErrUnsupportedTransferEncoding   = requestFault(samplePost + "Transfer-Encoding: x, chunked\r\n\r\n")
	ErrResponseFirstLineMissingSpace = responseFault("HTTP/1.1200\r\n\r\n")
	ErrUnexpectedStatusCodeChar      = responseFault("HTTP/1.1 200x\r\n\r\n")
)

// These are never returned. They let programs that test for them compile.
var (
	ErrNeedMore                = errors.New("fasthttp: need more data")
	ErrAlreadyServing          = errors.New("fasthttp: server is already serving connections")
	ErrReadingResponseHeaders  = errors.New("fasthttp: error when reading response headers")
	ErrReadingResponseTrailer  = errors.New("fasthttp: error when reading response trailer")
	ErrDeadlineUpdatesDisabled = errors.New("fasthttp: deadline updates disabled")
)

const samplePost = "POST / HTTP/1.1\r\nHost: h\r\n"

func requestFault(wire string) error {
	return new(Request).Read(bufio.NewReader(strings.NewReader(wire)))
}

func responseFault(wire string) error {
	return new(Response).Read(bufio.NewReader(strings.NewReader(wire)))
}

// ErrSmallBuffer says that a head is over Server.ReadBufferSize. It comes as a pointer.
type ErrSmallBuffer struct{ error }

// Unwrap returns ErrSmallReadBuffer.
func (*ErrSmallBuffer) Unwrap() error { return ErrSmallReadBuffer }

// ErrBrokenChunk says that the chunks of a request's body are malformed.
type ErrBrokenChunk struct{ error }

// ErrNothingRead is never returned: a connection that ends between requests is no error.
type ErrNothingRead struct{ error }

// ErrBodyStreamWritePanic is never returned: a Server logs a panic in a body stream.
type ErrBodyStreamWritePanic struct{ error }

// EscapeError is never returned: a malformed host gives ErrorInvalidURI.
type EscapeError string

func (e EscapeError) Error() string { return "invalid URL escape " + strconv.Quote(string(e)) }

// InvalidHostError is never returned: a malformed host gives ErrorInvalidURI.
type InvalidHostError string

func (e InvalidHostError) Error() string {
	return "invalid character " + strconv.Quote(string(e)) + " in host name"
}

// A worded error has the text by which frameworks know its cause. It hides the
// cause from errors.Unwrap, because they read the innermost text.
type worded struct {
	text  string
	cause error
}

func (e *worded) Error() string        { return e.text }
func (e *worded) Is(target error) bool { return errors.Is(e.cause, target) }

var (
	errReadTimeout = &net.OpError{Op: "read", Net: "tcp", Err: os.ErrDeadlineExceeded}
	errTooLarge    = &ErrSmallBuffer{errors.New("error when reading request headers: small read buffer. Increase ReadBufferSize")}
	errCoding      = &worded{`unsupported transfer-encoding: "other than chunked"`, ErrUnsupportedTransferEncoding}
)

// translate turns a refusal of tine's into the error that programs test for.
func (s *Server) translate(err error) error {
	refusal, ok := errors.AsType[*tine.RequestError](err)
	if !ok {
		return err
	}
	switch refusal.Status {
	case StatusRequestTimeout:
		return errReadTimeout
	case StatusRequestHeaderFieldsTooLarge, StatusRequestURITooLong:
		return errTooLarge
	case StatusNotImplemented:
		if !s.SecureErrorLogMessage {
			return errCoding
		}
	}
	switch {
	case strings.Contains(refusal.Reason, "in the middle of a message"):
		return io.ErrUnexpectedEOF
	case strings.Contains(refusal.Reason, "chunk "):
		return ErrBrokenChunk{err}
	}
	return err
}
