package message

import (
	"bufio"
	"cmp"
	"io"
	"iter"
	"slices"
	"strconv"
	"time"

	"github.com/tinehttp/tine/internal/http1"
)

// ResponseHeader is a status line with its fields and trailer. The zero value is
// 200 OK, with the default Content-Type of text/plain; charset=utf-8.
type ResponseHeader struct {
	header
	status int
	reason linePart
}

// Reset empties h and restores its settings.
func (h *ResponseHeader) Reset() {
	h.reset()
	h.status = 0
	h.reason.reset()
}

func (h *ResponseHeader) load(head *http1.Head) {
	h.header.load(head)
	h.status = head.Status
	h.reason.reset()
	h.reason.received = head.Reason
	if head.Length == 0 { // an answer to HEAD, or a 304, tells of a body that it does not carry
		if length, ok := http1.ParseLength(h.find(HeaderContentLength, anyCase)); ok {
			h.length = intLength(length)
		} else if h.listHas(HeaderTransferEncoding, "chunked") {
			h.length = http1.Chunked
		}
	}
}

// CopyTo makes dst a copy of h that shares no memory with it.
func (h *ResponseHeader) CopyTo(dst *ResponseHeader) {
	h.copyTo(&dst.header)
	dst.status = h.status
	h.reason.copyTo(&dst.reason)
}

// StatusCode returns the status code, by default 200.
func (h *ResponseHeader) StatusCode() int { return cmp.Or(h.status, StatusOK) }

// SetStatusCode sets the status code. Zero restores 200; any other number that has
// not three digits cannot be sent, and becomes 500. A reason phrase that was received
// with another code is dropped.
func (h *ResponseHeader) SetStatusCode(statusCode int) {
	if h.reason.received.End > 0 && statusCode != h.status && !h.hasQuirks() {
		h.reason.reset()
	}
	if h.status = statusCode; statusCode != 0 && (statusCode < 100 || statusCode > 999) {
		h.status = StatusInternalServerError
	}
}

// StatusMessage returns the borrowed reason phrase that was received or set, or nil.
func (h *ResponseHeader) StatusMessage() []byte { return h.reason.get(h.text, nil) }

// SetStatusMessage sets the reason phrase. An empty one stands for the status code's own.
func (h *ResponseHeader) SetStatusMessage(statusMessage []byte) {
	h.reason.assign(asString(statusMessage))
	http1.CleanValue(h.reason.set)
}

// SetProtocol sets the HTTP version that Write uses. A server always sends HTTP/1.1.
func (h *ResponseHeader) SetProtocol(protocol []byte) { h.setProtocol(asString(protocol)) }

// Server returns the borrowed value of Server, or nil.
func (h *ResponseHeader) Server() []byte { return h.find(HeaderServer, anyCase) }

// SetServer sets Server. An empty value removes it.
func (h *ResponseHeader) SetServer(server string) { h.setKnown(HeaderServer, server) }

// SetServerBytes is SetServer with bytes.
func (h *ResponseHeader) SetServerBytes(server []byte) { h.SetServer(asString(server)) }

// SetContentLength declares the length of the body. -1 makes it chunked, and -2
// makes it end with the connection.
func (h *ResponseHeader) SetContentLength(contentLength int) {
	if h.setLength(max(contentLength, http1.UntilClose)); h.length == http1.UntilClose {
		h.closes = true
	}
}

// SetContentRange says that the body is the bytes from startPos to endPos
// inclusive, out of contentLength.
func (h *ResponseHeader) SetContentRange(startPos, endPos, contentLength int) {
	value := h.scratch()
	*value = strconv.AppendInt(append(*value, "bytes "...), int64(startPos), 10)
	*value = strconv.AppendInt(append(*value, '-'), int64(endPos), 10)
	*value = strconv.AppendInt(append(*value, '/'), int64(contentLength), 10)
	h.setKnown(HeaderContentRange, asString(*value))
}

// SetLastModified sets Last-Modified.
func (h *ResponseHeader) SetLastModified(t time.Time) {
	value := h.scratch()
	*value = AppendHTTPDate(*value, t)
	h.setKnown(HeaderLastModified, asString(*value))
}

func (h *ResponseHeader) impliesContentType() bool {
	return !h.noDefaultContentType && h.index(HeaderContentType, 0, anyCase) < 0
}

// ContentType returns the borrowed value of Content-Type, or else the default. It
// returns nil if there is neither.
func (h *ResponseHeader) ContentType() []byte {
	if h.impliesContentType() {
		return defaultContentType
	}
	return h.header.ContentType()
}

// Peek returns the first value of a name, in any case, or nil. The value is
// borrowed. A received trailer is not searched.
func (h *ResponseHeader) Peek(key string) []byte {
	switch roleOf(key) {
	case roleContentType:
		return h.ContentType()
	case roleSetCookie:
		if h.hasQuirks() {
			return h.joinedSetCookies()
		}
	}
	return h.header.Peek(key)
}

// PeekBytes is Peek with the name as bytes.
func (h *ResponseHeader) PeekBytes(key []byte) []byte { return h.Peek(asString(key)) }

// PeekCanonical is PeekBytes.
func (h *ResponseHeader) PeekCanonical(key []byte) []byte { return h.PeekBytes(key) }

// PeekAll returns every value of a name. The values are borrowed, and the list
// lasts until the next call that returns one.
func (h *ResponseHeader) PeekAll(key string) [][]byte {
	if roleOf(key) == roleContentType && h.impliesContentType() {
		return h.keepViews(append(h.more().views[:0], defaultContentType))
	}
	return h.header.PeekAll(key)
}

// PeekKeys returns the names that All yields. They are borrowed, and the list
// lasts until the next call that returns one.
func (h *ResponseHeader) PeekKeys() [][]byte {
	keys := h.header.PeekKeys()
	if h.impliesContentType() {
		return h.keepViews(slices.Insert(h.extra.views, 0, contentTypeName))
	}
	return keys
}

// All yields the borrowed name and value of each field, in the order received or
// added, after the default Content-Type if that applies.
func (h *ResponseHeader) All() iter.Seq2[[]byte, []byte] {
	return func(yield func(key, value []byte) bool) { h.each(yield) }
}

func (h *ResponseHeader) each(yield func(key, value []byte) bool) {
	if !h.impliesContentType() || yield(contentTypeName, defaultContentType) {
		h.header.each(yield)
	}
}

// VisitAll calls f with what All yields.
func (h *ResponseHeader) VisitAll(f func(key, value []byte)) { h.each(always(f)) }

// Len returns how many fields All yields.
func (h *ResponseHeader) Len() int {
	if h.impliesContentType() {
		return h.header.Len() + 1
	}
	return h.header.Len()
}

// AppendBytes appends the head as it is written, with the current Date unless it has one.
func (h *ResponseHeader) AppendBytes(dst []byte) []byte {
	var date [len(dateLayout)]byte
	f := Framing{Length: int64(h.length), Close: h.closes, Date: AppendHTTPDate(date[:0], time.Now())}
	status := h.StatusCode()
	if status < StatusOK || status == StatusNoContent || (h.length == 0 && h.index(HeaderContentLength, 0, anyCase) < 0) {
		f.Length = http1.UntilClose
	}
	start := len(dst)
	dst = AppendResponseHead(dst, h, &f)
	return slices.Replace(dst, start, start+len("HTTP/1.1"), h.Protocol()...)
}

// Header returns the head as it is written. The bytes last until the next call of
// it or of TrailerHeader.
func (h *ResponseHeader) Header() []byte { return h.render(h.AppendBytes) }

// String returns the head as it is written.
func (h *ResponseHeader) String() string { return string(h.AppendBytes(nil)) }

// Write writes the head to w, and does not flush.
func (h *ResponseHeader) Write(w *bufio.Writer) error {
	_, err := w.Write(h.AppendBytes(w.AvailableBuffer()))
	return err
}

// WriteTo writes the head to w.
func (h *ResponseHeader) WriteTo(w io.Writer) (int64, error) { return writeTo(w, h.Header()) }
