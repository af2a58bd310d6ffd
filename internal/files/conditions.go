package files

import (
	"bytes"
	"time"

	"github.com/tinehttp/tine/internal/msgops"
	"github.com/tinehttp/tine/message"
)

// validators are what a request's conditions are compared with. Either may be absent.
type validators struct {
	etag     []byte
	modified time.Time
	isNew    bool // another version may have the same time
}

// CheckConditions evaluates the conditions of req for a page that is no file, and has at most
// the ETag in resp. If it returns false, resp is the answer.
func CheckConditions(req *message.Request, resp *message.Response) bool {
	return resp.StatusCode() != message.StatusOK || validators{etag: resp.Header.Peek(message.HeaderETag)}.check(req, resp)
}

func (v validators) check(req *message.Request, resp *message.Response) bool {
	status := v.evaluate(&req.Header)
	switch status {
	case message.StatusNotModified:
		resp.SetStatusCode(status)
		resp.Header.Del(message.HeaderContentType)
		resp.ResetBody()
	case message.StatusPreconditionFailed:
		Refuse(resp, status)
	}
	return status == message.StatusOK
}

// evaluate returns 200, 304 or 412, in the order of RFC 9110 13.2.2.
func (v validators) evaluate(h *message.RequestHeader) int {
	if tags := listed(h, message.HeaderIfMatch); tags != nil {
		if !v.isAmong(tags, strongly) {
			return failure(h)
		}
	} else if date, ok := v.date(listed(h, message.HeaderIfUnmodifiedSince)); ok && v.modified.After(date) {
		return failure(h)
	}
	if tags := listed(h, message.HeaderIfNoneMatch); tags != nil {
		switch {
		case !v.isAmong(tags, weakly):
			return message.StatusOK
		case isRead(h):
			return message.StatusNotModified
		}
		return failure(h)
	}
	if date, ok := v.date(listed(h, message.HeaderIfModifiedSince)); ok && isRead(h) && v.isCurrentAt(date) {
		return message.StatusNotModified
	}
	return message.StatusOK
}

// isNamedBy reports whether date is the Last-Modified of this version, and of no other.
func (v validators) isNamedBy(date time.Time) bool { return !v.isNew && date.Equal(v.modified) }

// isCurrentAt evaluates If-Modified-Since. A later date in the past does not count: it may
// be that of a release that has been rolled back.
func (v validators) isCurrentAt(date time.Time) bool {
	return v.isNamedBy(date) || date.After(v.modified) && date.After(time.Now())
}

// failure is the status for a false condition. A method that selects no representation
// ignores its conditions (RFC 9110 13.2.1).
func failure(h *message.RequestHeader) int {
	if h.IsOptions() || h.IsTrace() || h.IsConnect() {
		return message.StatusOK
	}
	return message.StatusPreconditionFailed
}

func isRead(h *message.RequestHeader) bool { return h.IsGet() || h.IsHead() }

// listed returns the lines of a field, or nil if it is absent.
func listed(h *message.RequestHeader, name string) [][]byte {
	if h.Peek(name) == nil {
		return nil
	}
	return msgops.RequestValues(h, name)
}

// allowsRange evaluates If-Range (RFC 9110 13.1.5). A client may guard its range with
// If-Unmodified-Since instead, which then has to name this very version too.
func (v validators) allowsRange(h *message.RequestHeader) bool {
	lines := listed(h, message.HeaderIfRange)
	if lines == nil && listed(h, message.HeaderIfMatch) == nil {
		lines = listed(h, message.HeaderIfUnmodifiedSince)
	}
	if lines == nil {
		return true
	}
	if len(lines) == 1 && bytes.HasSuffix(lines[0], []byte{'"'}) {
		return strongly(lines[0], v.etag)
	}
	date, ok := v.date(lines)
	return ok && v.isNamedBy(date)
}

// date parses a condition's date, if it has just one and there is a time to compare it with.
func (v validators) date(lines [][]byte) (time.Time, bool) {
	if len(lines) != 1 || v.modified.IsZero() {
		return time.Time{}, false
	}
	date, err := message.ParseHTTPDate(lines[0])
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
