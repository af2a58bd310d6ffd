package nethttp

import (
	"errors"
	"io"
	"net"
	"net/http"
	"os"

	"github.com/tinehttp/tine"
	"github.com/tinehttp/tine/internal/fields"
)

// This file turns tine's errors into those that handlers test for.

// A streamClosedError is a write to an HTTP/2 stream that the client has given up.
// net/http exports no value for that, so middleware compares the text.
type streamClosedError struct{ cause error }

func (e streamClosedError) Error() string { return "http2: stream closed" }

func (e streamClosedError) Unwrap() error { return e.cause }

// writeError returns net/http's error for a failed flush.
func (x *exchange) writeError(err error) error {
	switch {
	case !x.isHTTP2:
		return x.connError("write", err)
	case errors.Is(err, os.ErrDeadlineExceeded):
		return os.ErrDeadlineExceeded
	}
	return streamClosedError{err}
}

// connError returns err as a net.Conn reports it, if it is the failure of a socket.
func (x *exchange) connError(op string, err error) error {
	if _, wrapped := errors.AsType[*net.OpError](err); wrapped {
		return err
	}
	cause := err
	switch system, isSystem := errors.AsType[*os.SyscallError](err); {
	case isSystem:
		cause = system
	case errors.Is(err, os.ErrDeadlineExceeded):
		cause = os.ErrDeadlineExceeded
	case !errors.Is(err, net.ErrClosed):
		return err
	}
	return &net.OpError{Op: op, Net: x.peer.local.Network(), Source: x.peer.local, Addr: x.peer.remote, Err: cause}
}

// readError returns net/http's error for a failed read, and notes what follows from
// the failure. It needs exchange.mu.
func (b *requestBody) readError(err error) error {
	if err == io.EOF { //nolint:errorlint // the usual end needs no search
		return err
	}
	x := b.x
	refusal, refused := errors.AsType[*tine.RequestError](err)
	switch {
	case errors.Is(err, tine.ErrRequestEnded):
		return http.ErrBodyReadAfterClose
	case !refused:
		return err
	case refusal == fields.ErrIncomplete:
		x.keepsResponse = true
		x.cancel()
		if _, cause := b.failure(); cause != nil && !errors.Is(cause, io.EOF) {
			return x.connError("read", cause)
		}
		return io.ErrUnexpectedEOF
	case refusal.Status == tine.StatusRequestTimeout:
		x.keepsResponse = x.setsReadDeadline
		if x.isHTTP2 {
			return os.ErrDeadlineExceeded
		}
		x.cancel()
		return x.connError("read", os.ErrDeadlineExceeded)
	case refusal.Status == tine.StatusRequestEntityTooLarge:
		limit, _ := b.failure()
		return &http.MaxBytesError{Limit: limit}
	}
	x.keepsResponse = refusal.Status == tine.StatusBadRequest
	return err
}

// failure returns zeros if middleware has replaced the server's stream.
func (b *requestBody) failure() (limit int64, cause error) {
	if stream, ok := b.stream.(interface{ Failure() (int64, error) }); ok {
		return stream.Failure()
	}
	return 0, nil
}
