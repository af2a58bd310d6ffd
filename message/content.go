package message

import (
	"strings"
)

var (
	// contentFields describe the bytes of a body, or tell a proxy where to find them.
	contentFields = [...]string{
		HeaderContentType, HeaderContentEncoding, HeaderContentLanguage, HeaderContentDisposition, HeaderTrailer,
		"Content-Digest", "Content-MD5", "Digest", "Repr-Digest", "X-Accel-Redirect", "X-Sendfile",
	}

	// cacheFields tell a cache which body it holds and for how long. A 304 needs them
	// (RFC 9110 15.4.5).
	cacheFields = [...]string{HeaderETag, HeaderLastModified, HeaderContentLocation, HeaderExpires, HeaderAcceptRanges}

	// cacheControls are the fields that hold cache directives.
	cacheControls = [...]string{HeaderCacheControl, "CDN-Cache-Control", "Surrogate-Control"}
)

// DropContent turns resp into a response with this status and no body yet, in place of
// the one that was being made. It removes the fields about the body, and keeps the
// others, such as cookies and those of CORS.
//
// A 304 keeps its validators and its lifetime in a cache. Any other status loses those,
// but keeps the cache directives that restrict, such as no-store.
func DropContent(resp *Response, status int) {
	resp.ResetBody()
	resp.ImmediateHeaderFlush, resp.SkipBody = false, false
	h := &resp.Header
	if h.status == StatusSwitchingProtocols {
		h.Del(HeaderUpgrade)
		h.Del("Sec-WebSocket-Accept")
		h.removeOption("upgrade")
	}
	if h.status/100 == 3 || h.status == StatusCreated {
		h.Del(HeaderLocation)
	}
	h.reason.reset()
	h.SetStatusCode(status)
	h.clearLength()
	h.dropTrailer()
	for _, name := range contentFields {
		h.remove(name, 0, anyCase)
	}
	if status != StatusRequestedRangeNotSatisfiable || !hasPrefixFold(asString(h.Peek(HeaderContentRange)), "bytes */") {
		h.remove(HeaderContentRange, 0, anyCase)
	}
	if status == StatusNotModified {
		return
	}
	for _, name := range cacheFields {
		h.remove(name, 0, anyCase)
	}
	for _, name := range cacheControls {
		h.removeFromList(name, allowsCaching)
	}
}

func (h *header) dropTrailer() {
	for _, name := range h.trailerNames() {
		h.remove(asString(name), 0, anyCase)
	}
	if h.extra != nil {
		h.extra.trailer.reset()
	}
}

// allowsCaching reports whether a directive lets a cache use a response without asking.
func allowsCaching(directive string) bool {
	name, seconds := cut(directive, '=')
	if equalFold(name, "max-age") || equalFold(name, "s-maxage") {
		return strings.Trim(seconds, `0" `) != ""
	}
	return equalFold(name, "public") || equalFold(name, "immutable") || hasPrefixFold(name, "stale-")
}

// removeOption removes one option from Connection.
func (h *header) removeOption(option string) {
	h.removeFromList(HeaderConnection, func(element string) bool { return equalFold(element, option) })
}

// removeFromList removes elements from the comma-separated fields of a name, and joins
// the rest in one field. It changes nothing if none is unwanted.
func (h *header) removeFromList(name string, unwanted func(element string) bool) {
	first := h.index(name, 0, anyCase)
	if first < 0 {
		return
	}
	kept, found := h.scratch(), false
	for i := first; i >= 0; i = h.index(name, i+1, anyCase) {
		for list := asString(h.value(i)); list != ""; {
			var element string
			element, list = cut(list, ',')
			if unwanted(element) {
				found = true
			} else if element != "" {
				*kept = append(append(*kept, ", "...), element...)
			}
		}
	}
	if found {
		h.setKnown(name, strings.TrimPrefix(asString(*kept), ", "))
	}
}

// copyBodyTo copies a body that is in memory. A stream must not pass for an empty body.
func (b *body) copyBodyTo(dst *body, hasQuirks bool) {
	dst.SetBody(b.held())
	if b.stream != nil && !hasQuirks {
		dst.stream = failedStream{errStreamNotCopied}
	}
}
