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

func dropContent(resp *Response, status int) {
	resp.ResetBody()
	resp.ImmediateHeaderFlush = false
	resp.SkipBody = false
	h := &resp.Header
	if h.stored.Status == StatusSwitchingProtocols {
		h.Del(HeaderUpgrade)
		h.Del("Sec-WebSocket-Accept")
		h.removeOption("upgrade")
	}
	if h.stored.Status/100 == 3 || h.stored.Status == StatusCreated {
		h.Del(HeaderLocation)
	}
	h.stored.Reason.Reset()
	h.SetStatusCode(status)
	h.clearLength()
	h.dropTrailer()
	for _, name := range contentFields {
		h.stored.Remove(name, 0)
	}
	if status != StatusRequestedRangeNotSatisfiable || !hasPrefixFold(asString(h.Peek(HeaderContentRange)), "bytes */") {
		h.stored.Remove(HeaderContentRange, 0)
	}
	if status == StatusNotModified {
		return
	}
	for _, name := range cacheFields {
		h.stored.Remove(name, 0)
	}
	for _, name := range cacheControls {
		h.removeFromList(name, allowsCaching)
	}
}

func (h *header) dropTrailer() {
	for _, name := range h.stored.TrailerNames() {
		h.stored.Remove(asString(name), 0)
	}
	if h.stored.Trailer != nil {
		h.stored.Trailer.Received.Reset()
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
	first := h.stored.Index(name, 0)
	if first < 0 {
		return
	}
	kept := h.scratch()
	found := false
	for i := first; i >= 0; i = h.stored.Index(name, i+1) {
		for list := asString(h.stored.Value(i)); list != ""; {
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
		h.stored.SetKnown(name, strings.TrimPrefix(asString(*kept), ", "))
	}
}

// copyBodyTo copies a body that is in memory. A stream must not pass for an empty body.
func (b *body) copyBodyTo(dst *body, hasQuirks bool) {
	dst.SetBody(b.held())
	if b.stream != nil && !hasQuirks {
		dst.stream = failedStream{errStreamNotCopied}
	}
}
