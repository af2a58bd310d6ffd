package message

import (
	"bytes"
	"encoding/base64"
	"errors"
	"io"
	"slices"
	"unicode/utf8"

	"github.com/tinehttp/tine/internal/codec"
	"github.com/tinehttp/tine/internal/fields"
	"github.com/tinehttp/tine/internal/http1"
	"github.com/tinehttp/tine/internal/msgops/hook"
)

// This file is what a client needs of a message beyond what its caller does.

var errStreamSent = errors.New("tine: the body stream has been sent; set the body again")

func requestURL(req *Request) (*URI, error) {
	u := req.URI()
	switch {
	case req.uriErr != nil:
		return nil, req.uriErr
	case len(u.host) == 0:
		return nil, errNoHost
	}
	return u, nil
}

func requestContent(req *Request) (content []byte, length int64, err error) {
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
	if hasRequestTrailer(h) {
		length = fields.Chunked
	}
	return content, length, nil
}

func (req *Request) sendsPostArgs() bool {
	return req.postArgs.edited && req.postArgs.Len() > 0 && req.stream == nil && len(req.held()) == 0
}

func takeRequestStream(req *Request) io.Reader {
	stream := req.stream
	if stream != nil {
		req.stream = failedStream{errStreamSent}
	}
	return stream
}

func appendRequestHead(dst []byte, req *Request, sending hook.Sending) []byte {
	h, u, s := &req.Header, req.URI(), &sending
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
	inTrailer := h.stored.TrailerNames()
	dst, written := h.appendForHop(dst, 1<<fields.RoleHost|1<<fields.RoleContentLength|1<<fields.RoleTransferEncoding|1<<fields.RoleTrailer, inTrailer, s)
	dst = h.appendDefault(dst, HeaderUserAgent, s.UserAgent)
	dst = h.appendDefault(dst, HeaderAcceptEncoding, s.AcceptEncoding)
	dst = h.appendDefault(dst, HeaderProxyAuthorization, s.ProxyAuthorization)
	if len(u.username)+len(u.password) > 0 && !h.stored.Has(HeaderAuthorization) {
		u.scratch = append(append(append(u.scratch[:0], u.username...), ':'), u.password...)
		dst = append(base64.StdEncoding.AppendEncode(append(dst, "Authorization: Basic "...), u.scratch), http1.CRLF...)
	}
	switch {
	case s.Length == 0 || written.Has(fields.RoleContentType):
	case req.sendsPostArgs():
		dst = http1.AppendField(dst, HeaderContentType, urlEncodedType)
	case !h.stored.NoDefaultContentType:
		dst = http1.AppendField(dst, HeaderContentType, "application/octet-stream")
	}
	if s.Length != 0 || h.expectsContent() {
		dst = http1.AppendTrailerNames(http1.AppendFraming(dst, s.Length), inTrailer)
	}
	if h.impliesClose() {
		dst = http1.AppendField(dst, HeaderConnection, "close")
	}
	return append(dst, http1.CRLF...)
}

// appendForHop is appendFields, without the fields for a proxy unless one gets them
// (RFC 9110 11.7.2).
func (h *header) appendForHop(dst []byte, skipped fields.RoleSet, inTrailer [][]byte, s *hook.Sending) (_ []byte, written fields.RoleSet) {
	start := len(dst)
	dst, written = h.appendFields(dst, skipped, inTrailer)
	if s.ToProxy || (!h.stored.Has(HeaderProxyAuthorization) && !h.stored.Has(HeaderProxyConnection)) {
		return dst, written
	}
	kept := dst[:start]
	for line := range bytes.Lines(dst[start:]) {
		name, _, _ := bytes.Cut(line, []byte{':'})
		if !fields.EqualFold(name, HeaderProxyAuthorization) && !fields.EqualFold(name, HeaderProxyConnection) {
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

func appendTarget(dst []byte, req *Request, s *hook.Sending) []byte {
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
	if cameFromPeer(req) { // whoever has checked it has seen the resolved path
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
	if value == "" || h.stored.Has(name) {
		return dst
	}
	return http1.AppendField(dst, name, value)
}

func hasRequestTrailer(h *RequestHeader) bool {
	return !h.noSpecialFields && len(h.stored.TrailerNames()) > 0
}

func appendRequestTrailer(dst []byte, h *RequestHeader) []byte { return h.appendTrailer(dst) }

func clearResponse(resp *Response) {
	resp.ResetBody()
	resp.Header.resetKeepingSettings()
	resp.localAddr, resp.remoteAddr = nil, nil
}

func loadResponseHead(resp *Response, head *fields.Head) { resp.Header.load(head) }

func loadResponseTrailer(resp *Response, trailer *fields.Section) {
	resp.Header.stored.LoadTrailer(trailer)
}

func loadResponseStream(resp *Response, stream io.Reader) { resp.setStream(stream) }

func responseCoding(resp *Response) codec.Coding {
	coding, _ := resp.Header.coding()
	return coding
}

func (h *header) appendFields(dst []byte, skipped fields.RoleSet, inTrailer [][]byte) (_ []byte, written fields.RoleSet) {
	h.stored.NormalizeReceivedNames()
	for i := range h.stored.Fields {
		name := h.stored.Name(i)
		if r := fields.RoleOf(asString(name)); !skipped.Has(r) && (inTrailer == nil || !h.stored.BelongsInTrailer(i, inTrailer)) {
			dst = http1.AppendField(dst, name, h.stored.Value(i))
			written |= 1 << r
		}
	}
	return dst, written
}
