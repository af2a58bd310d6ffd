package files

import (
	"bytes"
	"time"

	"github.com/tinehttp/tine/message"
)

// validators are what a request's conditions are compared with. Either may be absent.
type validators struct {
	etag     []byte
	modified time.Time
}

// evaluate returns 200, 304 or 412, in the order of RFC 9110 13.2.2.
func (v validators) evaluate(h *message.RequestHeader) int {
	if tags := listed(h, message.HeaderIfMatch); tags != nil {
		if !v.isAmong(tags, strongly) {
			return message.StatusPreconditionFailed
		}
	} else if date, ok := v.date(h.Peek(message.HeaderIfUnmodifiedSince)); ok && v.modified.After(date) {
		return message.StatusPreconditionFailed
	}
	if tags := listed(h, message.HeaderIfNoneMatch); tags != nil {
		switch {
		case !v.isAmong(tags, weakly):
			return message.StatusOK
		case isRead(h):
			return message.StatusNotModified
		}
		return message.StatusPreconditionFailed
	}
	if date, ok := v.date(h.Peek(message.HeaderIfModifiedSince)); ok && isRead(h) && !v.modified.After(date) {
		return message.StatusNotModified
	}
	return message.StatusOK
}

func isRead(h *message.RequestHeader) bool { return h.IsGet() || h.IsHead() }

// listed returns the values of a field, or nil if it is absent or empty.
func listed(h *message.RequestHeader, name string) [][]byte {
	if len(h.Peek(name)) == 0 {
		return nil
	}
	return h.PeekAll(name)
}

// allowsRange evaluates If-Range (RFC 9110 13.1.5).
func (v validators) allowsRange(h *message.RequestHeader) bool {
	condition := h.Peek(message.HeaderIfRange)
	if len(condition) == 0 {
		return true
	}
	if bytes.HasSuffix(condition, []byte{'"'}) {
		return strongly(condition, v.etag)
	}
	date, ok := v.date(condition)
	return ok && date.Equal(v.modified)
}

// date parses a condition's date, if there is a time to compare it with.
func (v validators) date(value []byte) (time.Time, bool) {
	if len(value) == 0 || v.modified.IsZero() {
		return time.Time{}, false
	}
	date, err := message.ParseHTTPDate(value)
	return date, err == nil
}

// isAmong reports whether lists of entity tags hold a match. A tag may hold a comma.
func (v validators) isAmong(lists [][]byte, match func(a, b []byte) bool) bool {
	for _, list := range lists {
		for {
			list = bytes.TrimLeft(list, ", \t")
			if bytes.HasPrefix(list, []byte{'*'}) {
				return true
			}
			opaque, quoted := bytes.CutPrefix(bytes.TrimPrefix(list, weakMark), []byte{'"'})
			_, rest, closed := bytes.Cut(opaque, []byte{'"'})
			if !quoted || !closed {
				break
			}
			if match(list[:len(list)-len(rest)], v.etag) {
				return true
			}
			list = rest
		}
	}
	return false
}

var weakMark = []byte("W/")

func strongly(a, b []byte) bool { return bytes.Equal(a, b) && !bytes.HasPrefix(a, weakMark) }

func weakly(a, b []byte) bool {
	return bytes.Equal(bytes.TrimPrefix(a, weakMark), bytes.TrimPrefix(b, weakMark))
}
