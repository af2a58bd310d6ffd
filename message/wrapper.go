package message

import (
	"io"
)

// This file is what a wrapper of handlers needs of a message beyond what a handler does.
// Package msgops offers its functions, and documents them.

func requestValues(h *RequestHeader, name string) [][]byte { return h.values(name) }

func responseValues(h *ResponseHeader, name string) [][]byte { return h.values(name) }

// TakeBodyStream empties the body and returns its stream, or nil. The caller closes it.
func TakeBodyStream(resp *Response) io.Reader {
	stream := resp.stream
	resp.stream = nil
	resp.ResetBody()
	return stream
}
