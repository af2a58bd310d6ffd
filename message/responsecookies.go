package message

import (
	"iter"
	"slices"
	"strings"
)

func setCookieName(value []byte) string {
	pair, _ := cut(asString(value), ';')
	name, _ := splitCookie(pair)
	return name
}

// cookieIndex returns the first Set-Cookie field for this name, or -1.
func (h *ResponseHeader) cookieIndex(name string) int {
	i := h.stored.Index(HeaderSetCookie, 0)
	for i >= 0 && setCookieName(h.stored.Value(i)) != name {
		i = h.stored.Index(HeaderSetCookie, i+1)
	}
	return i
}

// A cookieID is what a client tells cookies apart by (RFC 6265 5.3).
type cookieID struct {
	name, domain, path string
	partitioned        bool
}

func idOfCookie(value []byte) cookieID {
	id := cookieID{name: setCookieName(value)}
	for _, rest := cut(asString(value), ';'); rest != ""; {
		var attribute string
		attribute, rest = cut(rest, ';')
		switch name, text := cut(attribute, '='); {
		case equalFold(name, "Domain"):
			id.domain = trim(text)
		case equalFold(name, "Path"):
			id.path = trim(text)
		case equalFold(name, "Partitioned"):
			id.partitioned = true
		}
	}
	return id
}

func (id cookieID) equals(other cookieID) bool {
	return id.name == other.name && id.path == other.path && id.partitioned == other.partitioned &&
		equalFold(strings.TrimPrefix(id.domain, "."), strings.TrimPrefix(other.domain, "."))
}

// sameCookieIndex returns the Set-Cookie field that counts for this cookie, or -1. Of
// several, a client keeps the last.
func (h *ResponseHeader) sameCookieIndex(id cookieID) int {
	if h.hasQuirks() {
		return h.cookieIndex(id.name)
	}
	last := -1
	for i := h.stored.Index(HeaderSetCookie, 0); i >= 0; i = h.stored.Index(HeaderSetCookie, i+1) {
		if setCookieName(h.stored.Value(i)) == id.name && idOfCookie(h.stored.Value(i)).equals(id) {
			last = i
		}
	}
	return last
}

func (h *ResponseHeader) joinedSetCookies() []byte {
	first := h.stored.Index(HeaderSetCookie, 0)
	if first < 0 {
		return nil
	}
	list := &h.more().setCookies
	*list = (*list)[:0]
	for i := first; i >= 0; i = h.stored.Index(HeaderSetCookie, i+1) {
		*list = appendToCookieList(*list, asString(h.stored.Value(i)))
	}
	return slices.Clip(*list)
}

// SetCookie replaces the cookie of the same name, domain and path, or adds one. It copies the cookie.
func (h *ResponseHeader) SetCookie(cookie *Cookie) {
	value := h.scratch()
	*value = cookie.AppendBytes(*value)
	if i := h.sameCookieIndex(cookie.id()); i >= 0 {
		h.stored.Overwrite(i, asString(*value))
	} else {
		h.addKnown(HeaderSetCookie, asString(*value))
	}
}

// Cookie fills cookie from the one that has its Key, Domain and Path, or else from the
// first that has its Key. It reports whether there is one.
func (h *ResponseHeader) Cookie(cookie *Cookie) bool {
	i := h.sameCookieIndex(cookie.id())
	if i < 0 {
		i = h.cookieIndex(asString(cookie.key))
	}
	// Not Parse, whose quirk would hide a cookie with JSON from middleware that encrypts it.
	return i >= 0 && cookie.parse(asString(h.stored.Value(i))) == nil
}

// PeekCookie returns the whole borrowed Set-Cookie value of the first cookie of a name, or nil.
func (h *ResponseHeader) PeekCookie(key string) []byte {
	if i := h.cookieIndex(key); i >= 0 {
		return h.stored.Value(i)
	}
	return nil
}

// Cookies yields the name and the whole Set-Cookie value of each cookie, both borrowed.
func (h *ResponseHeader) Cookies() iter.Seq2[[]byte, []byte] {
	return func(yield func(key, value []byte) bool) { h.eachCookie(yield) }
}

func (h *ResponseHeader) eachCookie(yield func(key, value []byte) bool) {
	h.stored.Each(func(name, value []byte) bool {
		return !equalFold(asString(name), HeaderSetCookie) || yield(asBytes(setCookieName(value)), value)
	})
}

// VisitAllCookie calls f with what Cookies yields.
func (h *ResponseHeader) VisitAllCookie(f func(key, value []byte)) { h.eachCookie(always(f)) }

// DelCookie removes every cookie of this name from the response. The client keeps
// the one it has; see DelClientCookie.
func (h *ResponseHeader) DelCookie(key string) {
	kept := h.stored.Fields[:0]
	for i, field := range h.stored.Fields {
		if !equalFold(asString(h.stored.Name(i)), HeaderSetCookie) || setCookieName(h.stored.Value(i)) != key {
			kept = append(kept, field)
		}
	}
	h.stored.Fields = kept
}

// DelCookieBytes is DelCookie with the name as bytes.
func (h *ResponseHeader) DelCookieBytes(key []byte) { h.DelCookie(asString(key)) }

// DelAllCookies removes every cookie from the response.
func (h *ResponseHeader) DelAllCookies() { h.stored.Remove(HeaderSetCookie, 0) }

// DelClientCookie tells the client to drop a cookie. For one with a domain or a
// path, set a cookie that has those too and expires at CookieExpireDelete.
func (h *ResponseHeader) DelClientCookie(key string) {
	cookie := AcquireCookie()
	defer ReleaseCookie(cookie)
	cookie.SetKey(key)
	cookie.SetExpire(CookieExpireDelete)
	switch {
	case h.hasQuirks():
		h.DelCookie(key)
	case hasPrefixFold(key, "__Host-"): // browsers ignore such a cookie without these
		cookie.SetSecure(true)
		cookie.SetPath("/")
	case hasPrefixFold(key, "__Secure-"):
		cookie.SetSecure(true)
	}
	h.SetCookie(cookie)
}

// DelClientCookieBytes is DelClientCookie with the name as bytes.
func (h *ResponseHeader) DelClientCookieBytes(key []byte) { h.DelClientCookie(asString(key)) }
