package message

import (
	"bytes"
	"encoding/base64"
	"errors"
	"io"
	"slices"
	"unicode/utf8"

	"github.com/tinehttp/tine/internal/codec"
	"github.com/tinehttp/tine/internal/http1"
)

// This file is what a client needs of a message beyond what its caller does.

var errStreamSent = errors.New("tine: the body stream has been sent; set the body again")

// RequestURL is req.URI(), or the reason why that names no host.
func RequestURL(req *Request) (*URI, error) {
	u := req.URI()
	switch {
	case req.uriErr != nil:
		return nil, req.uriErr
	case len(u.host) == 0:
		return nil, errNoHost
	}
	return u, nil
}

// RequestContent returns the borrowed body to send, which is empty for a stream, and
// its length or http1.Chunked. It fails if the body is a stream that is spent.
func RequestContent(req *Request) (content []byte, length int64, err error) {
	h := &req.Header
	req.restoreBodyFromForm()
	if failed, ok := req.stream.(failedStream); ok {
		return nil, 0, failed.err
	}
	if content, length = req.held(), int64(h.length); req.stream == nil {
		if req.sendsPostArgs() {
			content = req.postArgs.QueryString()
		}
		length = int64(len(content))
	}
	if HasRequestTrailer(h) {
		length = http1.Chunked
	}
	return content, length, nil
}

func (req *Request) sendsPostArgs() bool {
	return req.postArgs.edited && req.postArgs.Len() > 0 && req.stream == nil && len(req.held()) == 0
}

// TakeRequestStream hands req's stream, if any, to the caller, who must close it. The
// body is then spent, so that sending req again does not pass for an empty body.
func TakeRequestStream(req *Request) io.Reader {
	stream := req.stream
	if stream != nil {
		req.stream = failedStream{errStreamSent}
	}
	return stream
}

// Sending is what a client decides about a request.
type Sending struct {
	Length   int64  // as RequestContent returned it
	Host     []byte // the URI's host, in ASCII
	Absolute bool   // the target is a whole URL, for a proxy
	ToProxy  bool   // the next hop is a proxy; no other gets the fields that are meant for one

	// Each is written unless it is empty or the caller set its own.
	UserAgent, AcceptEncoding, ProxyAuthorization string
}

// AppendRequestHead appends an HTTP/1.1 request line, the fields and the empty line.
// Unlike Write it adds nothing to req, and keeps the path as it was given, unless req
// came from a peer.
func AppendRequestHead(dst []byte, req *Request, s *Sending) []byte {
	h, u := &req.Header, req.URI()
	dst = append(append(dst, h.Method()...), ' ')
	dst = append(appendTarget(dst, req, s), " HTTP/1.1\r\n"...)
	h.joinCookies()
	if h.noSpecialFields {
		dst, _ = h.appendForHop(dst, 0, nil, s)
		dst = h.appendDefault(dst, HeaderProxyAuthorization, s.ProxyAuthorization)
		return append(dst, http1.CRLF...)
	}
	host := s.Host
	if req.UseHostHeader && len(h.Host()) > 0 {
		host = h.Host()
	}
	dst = http1.AppendField(dst, HeaderHost, u.withoutZone(host))
	inTrailer := h.trailerNames()
	dst, written := h.appendForHop(dst, 1<<roleHost|1<<roleContentLength|1<<roleTransferEncoding|1<<roleTrailer, inTrailer, s)
	dst = h.appendDefault(dst, HeaderUserAgent, s.UserAgent)
	dst = h.appendDefault(dst, HeaderAcceptEncoding, s.AcceptEncoding)
	dst = h.appendDefault(dst, HeaderProxyAuthorization, s.ProxyAuthorization)
	if len(u.username)+len(u.password) > 0 && h.index(HeaderAuthorization, 0, anyCase) < 0 {
		u.scratch = append(append(append(u.scratch[:0], u.username...), ':'), u.password...)
		dst = append(base64.StdEncoding.AppendEncode(append(dst, "Authorization: Basic "...), u.scratch), http1.CRLF...)
	}
	switch {
	case s.Length == 0 || written.has(roleContentType):
	case req.sendsPostArgs():
		dst = http1.AppendField(dst, HeaderContentType, urlEncodedType)
	case !h.noDefaultContentType:
		dst = http1.AppendField(dst, HeaderContentType, "application/octet-stream")
	}
	if s.Length != 0 || h.expectsContent() {
		dst = appendAnnouncement(http1.AppendFraming(dst, s.Length), inTrailer)
	}
	if h.impliesClose() {
		dst = http1.AppendField(dst, HeaderConnection, "close")
	}
	return append(dst, http1.CRLF...)
}

// appendForHop is appendFields, without the fields for a proxy unless one gets them
// (RFC 9110 11.7.2).
func (h *header) appendForHop(dst []byte, skipped roleSet, inTrailer [][]byte, s *Sending) (_ []byte, written roleSet) {
	start := len(dst)
	dst, written = h.appendFields(dst, skipped, inTrailer)
	if s.ToProxy || (h.index(HeaderProxyAuthorization, 0, anyCase) < 0 && h.index(HeaderProxyConnection, 0, anyCase) < 0) {
		return dst, written
	}
	kept := dst[:start]
	for line := range bytes.Lines(dst[start:]) {
		name, _, _ := bytes.Cut(line, []byte{':'})
		if !http1.EqualFold(name, HeaderProxyAuthorization) && !http1.EqualFold(name, HeaderProxyConnection) {
			kept = append(kept, line...)
		}
	}
	return kept, written
}

// withoutZone returns an IPv6 host without the name of this machine's interface, for
// which a message has no place (RFC 9110 7.2). It overwrites u.scratch.
func (u *URI) withoutZone(host []byte) []byte {
	if len(host) == 0 || host[0] != '[' {
		return host
	}
	start, end := bytes.IndexByte(host, '%'), bytes.IndexByte(host, ']')
	if start < 0 || end < start {
		return host
	}
	u.scratch = append(append(u.scratch[:0], host[:start]...), host[end:]...)
	return u.scratch
}

// expectsContent reports whether even an empty body is declared (RFC 9110 8.6).
func (h *RequestHeader) expectsContent() bool {
	switch string(h.Method()) {
	case MethodGet, MethodHead, MethodDelete, MethodOptions, MethodTrace, MethodConnect:
		return false
	}
	return true
}

func appendTarget(dst []byte, req *Request, s *Sending) []byte {
	h, u := &req.Header, req.URI()
	if h.IsConnect() {
		return appendHostAndPort(dst, u, u.withoutZone(s.Host))
	}
	if s.Absolute {
		dst = append(append(append(dst, u.Scheme()...), "://"...), u.withoutZone(s.Host)...)
	}
	if string(u.pathOriginal) == "*" && h.IsOptions() { // RFC 9112 3.2.4
		if s.Absolute {
			return dst
		}
		return append(dst, '*')
	}
	if IsReceived(req) { // whoever has checked it has seen the resolved path
		return append(dst, req.Target()...)
	}
	if !bytes.HasPrefix(u.pathOriginal, rootPath) {
		dst = append(dst, '/')
	}
	start := len(dst)
	dst = u.appendQuery(appendEscaped(dst, u.pathOriginal, &verbatimPath))
	// Strict servers refuse other than ASCII.
	if slices.ContainsFunc(dst[start:], func(c byte) bool { return c >= utf8.RuneSelf }) {
		u.scratch = append(u.scratch[:0], dst[start:]...)
		dst = appendEscaped(dst[:start], u.scratch, &visibleASCII)
	}
	return dst
}

// appendHostAndPort names even a default port, as CONNECT has none (RFC 9110 9.3.6).
func appendHostAndPort(dst []byte, u *URI, host []byte) []byte {
	host = bytes.TrimSuffix(host, []byte(":"))
	switch dst = append(dst, host...); {
	case bytes.LastIndexByte(host, ':') > bytes.LastIndexByte(host, ']'):
		return dst
	case string(u.Scheme()) == "https":
		return append(dst, ":443"...)
	}
	return append(dst, ":80"...)
}

var visibleASCII = func() byteSet {
	set := targetBytes
	clear(set[utf8.RuneSelf:])
	return set
}()

func (h *header) appendDefault(dst []byte, name, value string) []byte {
	if value == "" || h.index(name, 0, anyCase) >= 0 {
		return dst
	}
	return http1.AppendField(dst, name, value)
}

// HasRequestTrailer reports whether any field is announced as a trailer.
func HasRequestTrailer(h *RequestHeader) bool { return !h.noSpecialFields && len(h.trailerNames()) > 0 }

// AppendRequestTrailer appends the fields announced as a trailer, and the empty line.
func AppendRequestTrailer(dst []byte, h *RequestHeader) []byte { return h.appendTrailer(dst) }

// ClearResponse empties resp but keeps its settings, such as StreamBody.
func ClearResponse(resp *Response) {
	resp.ResetBody()
	resp.Header.resetKeepingSettings()
	resp.Header.status = 0
	resp.Header.reason.reset()
	resp.localAddr, resp.remoteAddr = nil, nil
}

// LoadResponseHead copies a parsed head into resp, which must be empty.
func LoadResponseHead(resp *Response, head *http1.Head) { resp.Header.load(head) }

// LoadResponseTrailer copies a parsed trailer into resp.
func LoadResponseTrailer(resp *Response, trailer *http1.Section) { resp.Header.loadTrailer(trailer) }

// LoadResponseStream makes stream the body, and leaves the header as it was received.
func LoadResponseStream(resp *Response, stream io.Reader) { resp.setStream(stream) }

// ResponseCoding returns the coding that Content-Encoding names, or "" unless that
// is exactly one that package codec knows.
func ResponseCoding(resp *Response) codec.Coding {
	coding, _ := resp.Header.coding()
	return coding
}
