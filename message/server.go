package message

import (
	"io"
	"strings"

	"github.com/tinehttp/tine/internal/http1"
)

// This file is what a server needs of a message beyond what a handler does.

// LoadRequestHead copies a parsed head into req, which must have been Reset. Call
// DisableNormalizing before it, if at all.
func LoadRequestHead(req *Request, head *http1.Head, isTLS bool) {
	req.Header.load(head)
	req.isTLS, req.Header.isNative = isTLS, true
}

// LoadRequestTrailer copies a parsed trailer into req.
func LoadRequestTrailer(req *Request, trailer *http1.Section) { req.Header.loadTrailer(trailer) }

// LimitForm sets what a compressed form may grow to when the handler gives no
// limit, as FormValue cannot. It lasts until Reset.
func LimitForm(req *Request, size int) { req.formLimit = size }

// HoldsClosers reports whether resetting req may call the Close of a user value
// or of a body stream.
func HoldsClosers(req *Request) bool {
	if req.stream != nil {
		return true
	}
	for i := range req.userValues.list {
		if _, ok := req.userValues.list[i].value.(io.Closer); ok {
			return true
		}
	}
	return false
}

// Framing is what a server decides about a response, whatever the handler set.
type Framing struct {
	Length    int64  // bytes of body, http1.Chunked, or http1.UntilClose for no framing field
	Close     bool   // write Connection: close, unless a 101 says Upgrade
	KeepAlive bool   // write Connection: keep-alive, for HTTP/1.0
	Date      []byte // written unless empty or the handler set its own
	Server    string // written unless empty or the handler set its own
}

// AppendResponseHead appends an HTTP/1.1 status line, the fields and the empty line.
// The fields announced as a trailer are held back if the body is chunked, and are
// ordinary fields if not.
func AppendResponseHead(dst []byte, h *ResponseHeader, f *Framing) []byte {
	status := h.StatusCode()
	dst = http1.AppendStatusLine(dst, status, h.StatusMessage())
	setsConnection := (f.Close || f.KeepAlive) && (status != StatusSwitchingProtocols || !h.ConnectionUpgrade())
	var inTrailer [][]byte
	if f.Length == http1.Chunked {
		inTrailer = h.trailerNames()
	}
	var written roleSet
	if h.lacks(serverNames) && inTrailer == nil {
		const usualStart = HeaderContentType + ":" // spares most responses the search
		dst = append(dst, h.text...)
		if strings.HasPrefix(asString(h.text), usualStart) || HasContentType(h) {
			written = 1 << roleContentType
		}
	} else {
		skipped := roleSet(1<<roleContentLength | 1<<roleTransferEncoding | 1<<roleTrailer)
		if setsConnection {
			skipped |= 1 << roleConnection
		}
		dst, written = h.appendFields(dst, skipped, inTrailer)
	}
	if f.Server != "" && !written.has(roleServer) {
		start := len(dst)
		dst = append(append(dst, "Server: "...), f.Server...)
		http1.CleanValue(dst[start:])
		dst = append(dst, http1.CRLF...)
	}
	if len(f.Date) > 0 && !written.has(roleDate) {
		dst = append(append(append(dst, "Date: "...), f.Date...), http1.CRLF...)
	}
	if !written.has(roleContentType) && !h.noDefaultContentType && f.Length != 0 && http1.StatusAllowsBody(status) {
		dst = append(dst, "Content-Type: "+plainText+http1.CRLF...)
	}
	dst = appendAnnouncement(http1.AppendFraming(dst, f.Length), inTrailer)
	if setsConnection {
		dst = h.appendConnection(dst, f.Close)
	}
	return append(dst, http1.CRLF...)
}

// appendConnection says whether the connection ends, in place of the handler. Its other
// options stay, since they name fields that proxies must not forward (RFC 9110 7.6.1).
// All share one line, since Python's http.client reads only the first.
func (h *header) appendConnection(dst []byte, closes bool) []byte {
	dst = append(dst, "Connection: "...)
	for i := h.index(HeaderConnection, 0, anyCase); i >= 0; i = h.index(HeaderConnection, i+1, anyCase) {
		for list := asString(h.value(i)); list != ""; {
			var option string
			if option, list = cut(list, ','); option != "" && !equalFold(option, "close") && !equalFold(option, "keep-alive") {
				start := len(dst)
				dst = append(append(dst, option...), ", "...)
				http1.CleanValue(dst[start:])
			}
		}
	}
	if closes {
		return append(dst, "close\r\n"...)
	}
	return append(dst, "keep-alive\r\n"...)
}

// serverNames covers the fields, other than Content-Type, that a server may write itself.
var serverNames = nameBit(HeaderContentLength) | nameBit(HeaderTransferEncoding) | nameBit(HeaderTrailer) |
	nameBit(HeaderConnection) | nameBit(HeaderDate) | nameBit(HeaderServer)

type roleSet uint16

func (s roleSet) has(r role) bool { return s&(1<<r) != 0 }

func (h *header) appendFields(dst []byte, skipped roleSet, inTrailer [][]byte) (_ []byte, written roleSet) {
	h.normalizeReceivedNames()
	for i := range h.fields {
		name := h.name(i)
		if r := roleOf(asString(name)); !skipped.has(r) && (inTrailer == nil || !h.belongsInTrailer(i, inTrailer)) {
			dst = http1.AppendField(dst, name, h.value(i))
			written |= 1 << r
		}
	}
	return dst, written
}

// AppendResponseTrailer appends the fields announced as a trailer, and the empty line.
func AppendResponseTrailer(dst []byte, h *ResponseHeader) []byte { return h.appendTrailer(dst) }

// HasResponseTrailer reports whether any field is announced as a trailer.
func HasResponseTrailer(h *ResponseHeader) bool {
	return (!h.lacks(nameBit(HeaderTrailer)) || h.extra != nil) && len(h.trailerNames()) > 0
}

// ResponseBodyIsRaw reports whether the body is memory that resp does not own, as after SetBodyRaw.
func ResponseBodyIsRaw(resp *Response) bool { return resp.raw != nil }

// Path is req.URI().Path(), without the parsing of the URI if the path needs none.
func Path(req *Request) []byte {
	if h := &req.Header; !req.uriParsed && h.target.received.End > 0 {
		target := h.target.received.Of(h.text)
		end := 0
		for end < len(target) && target[end] != '?' && target[end] != '#' {
			end++
		}
		if path := target[:end:end]; isPlainPath(path) {
			req.shownTarget = h.target.received
			return path
		}
	}
	return req.URI().Path()
}

// FormValue returns the first value of key that is not empty, from the query, a
// URL-encoded body or a multipart body in that order, or nil. The value is borrowed.
func FormValue(req *Request, key string) []byte {
	if value := req.URI().QueryArgs().Peek(key); len(value) > 0 {
		return value
	}
	if value := req.PostArgs().Peek(key); len(value) > 0 {
		return value
	}
	if form, err := req.MultipartForm(); err == nil && len(form.Value[key]) > 0 {
		return []byte(form.Value[key][0])
	}
	return nil
}

// ReleaseResources closes the user values that are io.Closers and the body stream,
// and removes temporary files. It takes the place of Reset for a request that other
// goroutines may still read, and so writes nothing to req.
func ReleaseResources(req *Request) {
	req.closeUserValues()
	closeIfCloser(req.stream)
	if req.form != nil {
		_ = req.form.RemoveAll() // nobody is left to tell
	}
}

func closeIfCloser(value any) {
	if closer, ok := value.(io.Closer); ok {
		_ = closer.Close() // nobody is left to tell
	}
}
