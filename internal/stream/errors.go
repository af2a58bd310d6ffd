package stream

import (
	"errors"
	"os"

	"github.com/tinehttp/tine/internal/fields"
)

// ErrEnded is returned by a read or a write that comes too late.
var ErrEnded = errors.New("tine: the request has ended")

// The refusals of a client that is too slow.
var (
	ErrHeadTimeout = &fields.Error{Status: 408, Reason: "request head took too long to arrive"}
	ErrBodyTimeout = &fields.Error{Status: 408, Reason: "request body arrived too slowly"}
)

// ReadFault turns the failure of a read within a request into a refusal. Nil stays nil.
func ReadFault(err error, timeout *fields.Error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, os.ErrDeadlineExceeded):
		return timeout
	case errors.Is(err, fields.ErrNoMemory):
		return fields.ErrNoMemory
	}
	return fields.ErrIncomplete
}
