package message

import (
	"iter"
	"slices"

	"github.com/tinehttp/tine/internal/http1"
)

// maxTrailerNames keeps the search of each field among them linear.
const maxTrailerNames = 64

// notInTrailer lists the fields, beyond those with a role, that a recipient needs
// before the body (RFC 9110 6.5.1).
var notInTrailer = [...]string{
	HeaderAge, HeaderAuthorization, HeaderCacheControl, HeaderContentEncoding, HeaderContentRange,
	HeaderExpect, HeaderExpires, HeaderForwarded, HeaderIfMatch, HeaderIfModifiedSince, HeaderIfNoneMatch,
	HeaderIfRange, HeaderIfUnmodifiedSince, HeaderKeepAlive, HeaderLocation, HeaderMaxForwards, HeaderPragma,
	HeaderProxyAuthenticate, HeaderProxyAuthorization, HeaderProxyConnection, HeaderRange, HeaderRetryAfter,
	HeaderTE, HeaderUpgrade, HeaderVary, HeaderWWWAuthenticate, "X-Real-IP",
}

func allowedInTrailer(name string) bool {
	return http1.IsToken(name) && roleOf(name) == ordinary && !hasPrefixFold(name, "X-Forwarded-") &&
		!slices.ContainsFunc(notInTrailer[:], func(other string) bool { return equalFold(name, other) })
}

func containsName(names [][]byte, name string) bool {
	return slices.ContainsFunc(names, func(other []byte) bool { return http1.EqualFold(other, name) })
}

// appendTrailerNames appends the new names of a comma-separated list, and reports
// whether none had to be refused.
func appendTrailerNames(names [][]byte, list string) (_ [][]byte, ok bool) {
	for ok = true; list != ""; {
		var name string
		switch name, list = cut(list, ','); {
		case name == "" || containsName(names, name):
		case len(names) < maxTrailerNames && allowedInTrailer(name):
			names = append(names, asBytes(name))
		default:
			ok = false
		}
	}
	return names, ok
}

// trailerNames returns the names that were announced or received, each once.
func (h *header) trailerNames() [][]byte {
	i := h.index(HeaderTrailer, 0, anyCase)
	if i < 0 && (h.extra == nil || len(h.extra.trailer.fields) == 0) {
		return nil
	}
	extra := h.more()
	names := extra.trailerNames[:0]
	for ; i >= 0; i = h.index(HeaderTrailer, i+1, anyCase) {
		names, _ = appendTrailerNames(names, asString(h.value(i)))
	}
	for i := range extra.trailer.fields {
		names, _ = appendTrailerNames(names, asString(extra.trailer.name(i)))
	}
	if !h.keepsSpelling {
		for _, name := range names {
			normalizeName(name)
		}
	}
	extra.trailerNames = names
	return slices.Clip(names)
}

// belongsInTrailer reports whether field i was set under one of the trailer's
// names. A field that arrived in the head never does, whatever was announced.
func (h *header) belongsInTrailer(i int, names [][]byte) bool {
	return len(names) > 0 && h.fields[i].Value.End > h.received && containsName(names, asString(h.name(i)))
}

// eachInTrailer yields the fields that were received in a trailer or set for one.
func (h *header) eachInTrailer(names [][]byte, visit func(name, value []byte)) {
	if h.extra == nil {
		return
	}
	for received, i := &h.extra.trailer, 0; i < len(received.fields); i++ {
		visit(received.name(i), received.value(i))
	}
	for i := range h.fields {
		if h.belongsInTrailer(i, names) {
			visit(h.name(i), h.value(i))
		}
	}
}

func (h *header) loadTrailer(section *http1.Section) {
	if len(section.Fields) == 0 && h.extra == nil {
		return
	}
	trailer := &h.more().trailer
	if trailer.load(section.Bytes, section.Fields); !h.keepsSpelling {
		for i := range trailer.fields {
			normalizeName(trailer.name(i))
		}
	}
}

func (h *header) appendTrailer(dst []byte) []byte {
	names := h.trailerNames()
	h.eachInTrailer(names, func(name, value []byte) {
		if containsName(names, asString(name)) {
			dst = http1.AppendField(dst, name, value)
		}
	})
	return append(dst, http1.CRLF...)
}

func appendJoined(dst []byte, parts [][]byte, separator string) []byte {
	for i, part := range parts {
		if i > 0 {
			dst = append(dst, separator...)
		}
		dst = append(dst, part...)
	}
	return dst
}

// appendAnnouncement appends the Trailer field, if there are names for it.
func appendAnnouncement(dst []byte, names [][]byte) []byte {
	if len(names) == 0 {
		return dst
	}
	return append(appendJoined(append(dst, "Trailer: "...), names, ", "), http1.CRLF...)
}

func (h *header) announce(names [][]byte, list string) error {
	names, ok := appendTrailerNames(names, list)
	value := h.scratch()
	*value = appendJoined(*value, names, ", ")
	h.setKnown(HeaderTrailer, asString(*value))
	h.extra.trailerNames = names
	h.trailerNames() // normalizes what was stored
	if !ok {
		return ErrBadTrailer
	}
	return nil
}

// SetTrailer announces the comma-separated names whose fields, given by Set or Add
// before the body ends, follow a chunked body. It leaves out those that frame, route,
// authenticate, control or describe the message, and then returns ErrBadTrailer.
func (h *header) SetTrailer(trailer string) error {
	return h.announce(h.more().trailerNames[:0], trailer)
}

// SetTrailerBytes is SetTrailer with bytes.
func (h *header) SetTrailerBytes(trailer []byte) error { return h.SetTrailer(asString(trailer)) }

// AddTrailer is SetTrailer, but keeps the names announced before.
func (h *header) AddTrailer(trailer string) error {
	n := len(h.trailerNames())
	return h.announce(h.more().trailerNames[:n], trailer)
}

// AddTrailerBytes is AddTrailer with bytes.
func (h *header) AddTrailerBytes(trailer []byte) error { return h.AddTrailer(asString(trailer)) }

// PeekTrailer returns the first borrowed value of a name in the trailer, or nil.
// A received trailer is there once the body has been read.
func (h *header) PeekTrailer(key string) (first []byte) {
	h.eachInTrailer(h.trailerNames(), func(name, value []byte) {
		if first == nil && http1.EqualFold(name, key) {
			first = value
		}
	})
	return first
}

// PeekAllTrailer is PeekAll for the trailer.
func (h *header) PeekAllTrailer(key string) [][]byte {
	views := h.more().views[:0]
	h.eachInTrailer(h.trailerNames(), func(name, value []byte) {
		if http1.EqualFold(name, key) {
			views = append(views, value)
		}
	})
	return h.keepViews(views)
}

// PeekTrailerKeys returns the borrowed names that were announced for the trailer
// or received in it, except those that SetTrailer refuses.
func (h *header) PeekTrailerKeys() [][]byte { return h.trailerNames() }

// PeekTrailerKeys returns the borrowed names that were announced for the trailer, except
// those that SetTrailer refuses, and those received in it. There are 64 at the most.
func (h *ResponseHeader) PeekTrailerKeys() [][]byte {
	names := h.trailerNames()
	for i := 0; h.extra != nil && i < len(h.extra.trailer.fields) && len(names) < maxTrailerNames; i++ {
		if name := h.extra.trailer.name(i); !containsName(names, asString(name)) {
			names = append(names, name)
		}
	}
	return names
}

// Trailers yields what PeekTrailerKeys returns.
func (h *header) Trailers() iter.Seq[[]byte] {
	return func(yield func([]byte) bool) { h.eachTrailerName(yield) }
}

func (h *header) eachTrailerName(yield func([]byte) bool) {
	for _, name := range h.trailerNames() {
		if !yield(name) {
			return
		}
	}
}

// VisitAllTrailer calls f with what Trailers yields.
func (h *header) VisitAllTrailer(f func(value []byte)) {
	for _, name := range h.trailerNames() {
		f(name)
	}
}

// TrailerHeader returns the trailer as it is written, with its empty line. The
// bytes last until the next call of it or of Header.
func (h *header) TrailerHeader() []byte { return h.render(h.appendTrailer) }
