package message

import (
	"iter"
	"strings"
)

// Request cookies stay in their Cookie fields and are searched there: a handler
// reads one or two of many.

// splitCookie parses name=value. Text without '=' is a value with no name.
func splitCookie(pair string) (name, value string) {
	if i := strings.IndexByte(pair, '='); i >= 0 {
		name, pair = trim(pair[:i]), pair[i+1:]
	}
	return name, unquote(trim(pair))
}

// joinCookies makes one list of several Cookie fields (RFC 9113 8.2.3).
func (h *header) joinCookies() {
	first := h.index(HeaderCookie, 0, anyCase)
	if first < 0 || h.noSpecialFields || h.index(HeaderCookie, first+1, anyCase) < 0 {
		return
	}
	list := h.scratch()
	for i := first; i >= 0; i = h.index(HeaderCookie, i+1, anyCase) {
		*list = appendToCookieList(*list, asString(h.value(i)))
	}
	h.remove(HeaderCookie, first+1, anyCase)
	h.replace(first, asString(*list))
}

func appendToCookieList(list []byte, pair string) []byte {
	if len(list) > 0 && pair != "" {
		list = append(list, "; "...)
	}
	return append(list, pair...)
}

// Cookie returns the borrowed value of the first cookie with exactly this name,
// without enclosing quotes, or nil.
func (h *RequestHeader) Cookie(key string) []byte {
	for i := h.index(HeaderCookie, 0, anyCase); i >= 0; i = h.index(HeaderCookie, i+1, anyCase) {
		for list := asString(h.value(i)); list != ""; {
			var pair string
			if pair, list = cut(list, ';'); pair != "" && strings.HasPrefix(pair, key) {
				if name, value := splitCookie(pair); name == key {
					return asBytes(value)
				}
			}
		}
	}
	return nil
}

// CookieBytes is Cookie with the name as bytes.
func (h *RequestHeader) CookieBytes(key []byte) []byte { return h.Cookie(asString(key)) }

// Cookies yields the borrowed name and value of each cookie that h has when the
// loop starts. The loop may set and delete cookies.
func (h *RequestHeader) Cookies() iter.Seq2[[]byte, []byte] { return h.eachCookie }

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
	rest := asString(h.Peek(HeaderCookie))
	list := h.scratch()
	*list = appendCookiePair(*list, key, value)
	pair := asString(*list) // cleaned; the new list follows it in the buffer
	key, _ = splitCookie(pair)
	before, after := rest, ""
	for rest != "" {
		start := len(before) - len(rest)
		var old string
		old, rest = cut(rest, ';')
		if name, _ := splitCookie(old); old != "" && name == key {
			before, after = before[:start], rest
			break
		}
	}
	if before = strings.TrimRight(before, "; "); before != "" {
		*list = append(append(*list, before...), "; "...)
	}
	*list = appendToCookieList(append(*list, pair...), trim(after))
	h.setCookieList((*list)[len(pair):])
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
		var pair string
		pair, rest = cut(rest, ';')
		if name, _ := splitCookie(pair); name != key {
			*list = appendToCookieList(*list, pair)
		}
	}
	h.setCookieList(*list)
}

// DelCookieBytes is DelCookie with the name as bytes.
func (h *RequestHeader) DelCookieBytes(key []byte) { h.DelCookie(asString(key)) }

// DelAllCookies removes every cookie.
func (h *RequestHeader) DelAllCookies() { h.remove(HeaderCookie, 0, anyCase) }

// setCookieList never writes in place, as the other cookies may be borrowed.
func (h *RequestHeader) setCookieList(list []byte) {
	switch i := h.index(HeaderCookie, 0, anyCase); {
	case len(list) == 0:
		h.DelAllCookies()
	case i < 0:
		h.add(HeaderCookie, asString(list))
	default:
		h.replace(i, asString(list))
	}
}
