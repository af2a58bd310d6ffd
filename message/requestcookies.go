package message

import (
	"iter"
	"slices"
	"strings"

	"github.com/tinehttp/tine/internal/fields"
)

// Request cookies stay in their Cookie fields and are searched there: a handler
// reads one or two of many.

// splitCookie parses name=value. Text without '=' is a value with no name.
func splitCookie(pair string) (name, value string) {
	if i := strings.IndexByte(pair, '='); i >= 0 {
		name = trim(pair[:i])
		pair = pair[i+1:]
	}
	return name, unquote(trim(pair))
}

// needsQuotes reports whether splitCookie would take something off the ends of a value.
func needsQuotes(value string, hasQuirks bool) bool {
	if hasQuirks || value == "" {
		return trim(value) != value
	}
	return becomesSpace(value[0]) || becomesSpace(value[len(value)-1]) || unquote(value) != value
}

// findCookie returns the value of the first cookie of this name in a list, and the bounds
// of its pair. end is zero if there is none.
func findCookie(list, name string) (value string, start, end int) {
	for ; start < len(list); start = end + 1 {
		first := start
		for first < len(list)-1 && fields.IsSpace(list[first]) {
			first++
		}
		end = len(list)
		if n := strings.IndexByte(list[first:], ';'); n >= 0 {
			end = first + n
		}
		if first == end || fields.IsSpace(list[first]) || (name != "" && list[first] != name[0]) {
			continue
		}
		if found, value := splitCookie(list[first:end]); found == name {
			return value, start, end
		}
	}
	return "", 0, 0
}

// cutCookie splits a list around the first cookie of this name. If there is none,
// before is the whole list.
func cutCookie(list, name string) (before, after string) {
	_, start, end := findCookie(list, name)
	if end == 0 {
		return list, ""
	}
	return list[:start], list[min(end+1, len(list)):]
}

// joinCookies makes one list of several Cookie fields (RFC 9113 8.2.3).
func (h *header) joinCookies() {
	first := h.stored.Index(HeaderCookie, 0)
	if first < 0 || h.noSpecialFields || h.stored.Index(HeaderCookie, first+1) < 0 {
		return
	}
	list := h.scratch()
	for i := first; i >= 0; i = h.stored.Index(HeaderCookie, i+1) {
		*list = appendToCookieList(*list, asString(h.stored.Value(i)))
	}
	h.stored.Remove(HeaderCookie, first+1)
	h.stored.Replace(first, asString(*list))
}

func appendToCookieList(list []byte, pairs string) []byte {
	pairs = strings.Trim(pairs, "; ")
	if len(list) > 0 && pairs != "" {
		list = append(list, "; "...)
	}
	return append(list, pairs...)
}

// Cookie returns the borrowed value of the first cookie with exactly this name,
// without enclosing quotes, or nil.
func (h *RequestHeader) Cookie(key string) []byte {
	for i := h.stored.Index(HeaderCookie, 0); i >= 0; i = h.stored.Index(HeaderCookie, i+1) {
		if value, _, end := findCookie(asString(h.stored.Value(i)), key); end > 0 {
			return asBytes(value)
		}
	}
	return nil
}

// CookieBytes is Cookie with the name as bytes.
func (h *RequestHeader) CookieBytes(key []byte) []byte { return h.Cookie(asString(key)) }

// Cookies yields the borrowed name and value of each cookie that h has when the
// loop starts. The loop may set and delete cookies.
func (h *RequestHeader) Cookies() iter.Seq2[[]byte, []byte] {
	return func(yield func(key, value []byte) bool) { h.eachCookie(yield) }
}

func (h *RequestHeader) eachCookie(yield func(key, value []byte) bool) {
	for list := asString(h.Peek(HeaderCookie)); list != ""; {
		var pair string
		pair, list = cut(list, ';')
		if name, value := splitCookie(pair); (name != "" || value != "") && !yield(asBytes(name), asBytes(value)) {
			return
		}
	}
}

// VisitAllCookie calls f with what Cookies yields.
func (h *RequestHeader) VisitAllCookie(f func(key, value []byte)) { h.eachCookie(always(f)) }

// SetCookie replaces the first cookie of this name, or adds one.
func (h *RequestHeader) SetCookie(key, value string) {
	old := asString(h.Peek(HeaderCookie))
	buffer := h.scratch()
	*buffer = appendCookiePair(*buffer, key, value, needsQuotes(value, h.hasQuirks()))
	pair := asString(*buffer) // cleaned; the new list follows it in the buffer
	key, _ = splitCookie(pair)
	before, after := cutCookie(old, key)
	*buffer = slices.Grow(*buffer, len(old)+len(pair)+2*len("; "))
	list := (*buffer)[len(pair):]
	for _, pairs := range [...]string{before, pair, after} {
		list = appendToCookieList(list, pairs)
	}
	h.setCookieList(list)
}

// SetCookieBytesK is SetCookie with the name as bytes.
func (h *RequestHeader) SetCookieBytesK(key []byte, value string) { h.SetCookie(asString(key), value) }

// SetCookieBytesKV is SetCookie with both as bytes.
func (h *RequestHeader) SetCookieBytesKV(key, value []byte) {
	h.SetCookie(asString(key), asString(value))
}

// DelCookie removes every cookie of this name.
func (h *RequestHeader) DelCookie(key string) {
	rest := asString(h.Peek(HeaderCookie))
	list := h.scratch()
	for rest != "" {
		var before string
		before, rest = cutCookie(rest, key)
		*list = appendToCookieList(*list, before)
	}
	h.setCookieList(*list)
}

// DelCookieBytes is DelCookie with the name as bytes.
func (h *RequestHeader) DelCookieBytes(key []byte) { h.DelCookie(asString(key)) }

// DelAllCookies removes every cookie.
func (h *RequestHeader) DelAllCookies() { h.stored.Remove(HeaderCookie, 0) }

// setCookieList never writes in place, as the other cookies may be borrowed.
func (h *RequestHeader) setCookieList(list []byte) {
	switch i := h.stored.Index(HeaderCookie, 0); {
	case len(list) == 0:
		h.DelAllCookies()
	case i < 0:
		h.stored.Add(HeaderCookie, asString(list))
	default:
		h.stored.Replace(i, asString(list))
	}
}
