package message

import (
	"bytes"
	"io"

	"github.com/tinehttp/tine/internal/fields"
)

// This file is what a wrapper of handlers needs of a message beyond what a handler does.

func requestValues(h *RequestHeader, name string) [][]byte { return h.values(name) }

func responseValues(h *ResponseHeader, name string) [][]byte { return h.values(name) }

func responseListHas(h *ResponseHeader, name, token string) bool {
	for _, list := range h.values(name) {
		start, quoted := 0, false
		for i := 0; i <= len(list); i++ {
			switch {
			case i == len(list) || (list[i] == ',' && !quoted):
				if fields.EqualFold(bytes.TrimSpace(list[start:i]), token) {
					return true
				}
				start = i + 1
			case list[i] == '"':
				quoted = !quoted
			case list[i] == '\\' && quoted:
				i++
			}
		}
	}
	return false
}

// TakeBodyStream empties the body and returns its stream, or nil. The caller closes it.
func TakeBodyStream(resp *Response) io.Reader {
	stream := resp.stream
	resp.stream = nil
	resp.ResetBody()
	return stream
}

// KeepSpelling is DisableNormalizing for a head that has just been loaded: the names
// that were received keep their spelling too, unless they have been shown.
func KeepSpelling(h *RequestHeader) { h.stored.KeepsSpelling, h.stored.NamesAsReceived = true, false }

// AppendQuotedArg appends src as Args encodes a key or a value.
func AppendQuotedArg(dst, src []byte) []byte { return appendArg(dst, src) }

// AppendUnquotedArg appends src as Args decodes it. dst may be src[:0].
func AppendUnquotedArg(dst, src []byte) []byte {
	start := len(dst)
	dst = append(dst, src...)
	return dst[:start+len(unescape(dst[start:], ' '))]
}

// AppendNormalizedName appends a field's name in the form Content-Type.
func AppendNormalizedName[T string | []byte](dst []byte, name T) []byte {
	start := len(dst)
	dst = append(dst, name...)
	fields.NormalizeName(dst[start:])
	return dst
}
