package message

import (
	"iter"
	"slices"
)

func setCookieName(value []byte) string {
	pair, _ := cut(asString(value), ';')
	name, _ := splitCookie(pair)
	return name
}

// cookieIndex returns the first Set-Cookie field for this name, or -1.
func (h *ResponseHeader) cookieIndex(name string) int {
	i := h.index(HeaderSetCookie, 0, anyCase)
	for i >= 0 && setCookieName(h.value(i)) != name {
		i = h.index(HeaderSetCookie, i+1, anyCase)
	}
	return i
}

func (h *ResponseHeader) joinedSetCookies() []byte {
	first := h.index(HeaderSetCookie, 0, anyCase)
	if first < 0 {
		return nil
	}
	list := &h.more().setCookies
	*list = (*list)[:0]
	for i := first; i >= 0; i = h.index(HeaderSetCookie, i+1, anyCase) {
		*list = appendToCookieList(*list, asString(h.value(i)))
	}
	return slices.Clip(*list)
}

// SetCookie replaces the first cookie of the same name, or adds one. It copies the cookie.
func (h *ResponseHeader) SetCookie(cookie *Cookie) {
	value := h.scratch()
	*value = cookie.AppendBytes(*value)
	if i := h.cookieIndex(setCookieName(*value)); i >= 0 {
		h.overwrite(i, asString(*value))
	} else {
		h.addKnown(HeaderSetCookie, asString(*value))
	}
}

// Cookie fills cookie from the first one that has its Key, and reports whether there is one.
func (h *ResponseHeader) Cookie(cookie *Cookie) bool {
	value := h.PeekCookie(asString(cookie.key))
	return value != nil && cookie.ParseBytes(value) == nil
}

// PeekCookie returns the whole borrowed Set-Cookie value for a cookie's name, or nil.
func (h *ResponseHeader) PeekCookie(key string) []byte {
	if i := h.cookieIndex(key); i >= 0 {
		return h.value(i)
	}
	return nil
}

// Cookies yields the name and the whole Set-Cookie value of each cookie, both borrowed.
func (h *ResponseHeader) Cookies() iter.Seq2[[]byte, []byte] {
	return func(yield func(key, value []byte) bool) { h.eachCookie(yield) }
}

func (h *ResponseHeader) eachCookie(yield func(key, value []byte) bool) {
	for i := h.index(HeaderSetCookie, 0, anyCase); i >= 0; i = h.index(HeaderSetCookie, i+1, anyCase) {
		if value := h.value(i); !yield(asBytes(setCookieName(value)), value) {
			return
		}
	}
}

// VisitAllCookie calls f with what Cookies yields.
func (h *ResponseHeader) VisitAllCookie(f func(key, value []byte)) { h.eachCookie(always(f)) }

// DelCookie removes every cookie of this name from the response. The client keeps
// the one it has; see DelClientCookie.
func (h *ResponseHeader) DelCookie(key string) {
	kept := h.fields[:0]
	for i, field := range h.fields {
		if !equalFold(asString(h.name(i)), HeaderSetCookie) || setCookieName(h.value(i)) != key {
			kept = append(kept, field)
		}
	}
	h.fields = kept
}

// DelCookieBytes is DelCookie with the name as bytes.
func (h *ResponseHeader) DelCookieBytes(key []byte) { h.DelCookie(asString(key)) }

// DelAllCookies removes every cookie from the response.
func (h *ResponseHeader) DelAllCookies() { h.remove(HeaderSetCookie, 0, anyCase) }

// DelClientCookie tells the client to drop a cookie. For one with a domain or a
// path, set a cookie that has those too and expires at CookieExpireDelete.
func (h *ResponseHeader) DelClientCookie(key string) {
	cookie := AcquireCookie()
	defer ReleaseCookie(cookie)
	cookie.SetKey(key)
	cookie.SetExpire(CookieExpireDelete)
	h.DelCookie(key)
	h.SetCookie(cookie)
}

// DelClientCookieBytes is DelClientCookie with the name as bytes.
func (h *ResponseHeader) DelClientCookieBytes(key []byte) { h.DelClientCookie(asString(key)) }
