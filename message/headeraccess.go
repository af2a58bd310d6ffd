package message

import (
	"iter"

	"github.com/tinehttp/tine/internal/fields"
)

// Set replaces the fields of this name with one. An empty name is ignored.
//
// Content-Length acts as SetContentLength if it is a number, Trailer as SetTrailer,
// and Transfer-Encoding is ignored. An empty value removes Connection, Content-Type,
// Cookie, Date, Host, Server, Set-Cookie and User-Agent.
func (h *header) Set(key, value string) { h.put(key, value, false) }

// SetBytesK is Set with the name as bytes.
func (h *header) SetBytesK(key []byte, value string) { h.Set(asString(key), value) }

// SetBytesV is Set with the value as bytes.
func (h *header) SetBytesV(key string, value []byte) { h.Set(key, asString(value)) }

// SetBytesKV is Set with both as bytes.
func (h *header) SetBytesKV(key, value []byte) { h.Set(asString(key), asString(value)) }

// SetCanonical is SetBytesKV, but keeps the spelling of the name.
func (h *header) SetCanonical(key, value []byte) {
	was := h.stored.KeepsSpelling
	h.stored.KeepsSpelling = true
	h.SetBytesKV(key, value)
	h.stored.KeepsSpelling = was
}

// Add appends a field, and keeps others of its name. Those that a message has only
// once are Set instead: Content-Length, Content-Type, Date, Host, Server,
// Transfer-Encoding and User-Agent. Options of Connection join those already there.
func (h *header) Add(key, value string) { h.put(key, value, true) }

// AddBytesK is Add with the name as bytes.
func (h *header) AddBytesK(key []byte, value string) { h.Add(asString(key), value) }

// AddBytesV is Add with the value as bytes.
func (h *header) AddBytesV(key string, value []byte) { h.Add(key, asString(value)) }

// AddBytesKV is Add with both as bytes.
func (h *header) AddBytesKV(key, value []byte) { h.Add(asString(key), asString(value)) }

// Del removes all fields of this name, also from a received trailer.
func (h *header) Del(key string) {
	switch fields.RoleOf(key) {
	case fields.RoleConnection:
		h.stored.Closes = false
	case fields.RoleHost:
		h.setHost("")
	case fields.RoleContentLength:
		h.length = min(h.length, 0)
	}
	h.stored.Remove(key, 0)
	if h.stored.Trailer != nil {
		h.stored.Trailer.Received.Remove(key, 0)
	}
}

// DelBytes is Del with the name as bytes.
func (h *header) DelBytes(key []byte) { h.Del(asString(key)) }

// Peek returns the first value of a name, in any case, or nil. The value is
// borrowed. Several Cookie fields count as one. A received trailer is not searched.
func (h *header) Peek(key string) []byte {
	r := fields.RoleOf(key)
	if r == fields.RoleCookie {
		h.joinCookies()
	}
	value := h.stored.Find(key)
	if value == nil && r == fields.RoleConnection && h.stored.Closes {
		return closeOption
	}
	return value
}

// PeekBytes is Peek with the name as bytes.
func (h *header) PeekBytes(key []byte) []byte { return h.Peek(asString(key)) }

// PeekCanonical is PeekBytes.
func (h *header) PeekCanonical(key []byte) []byte { return h.PeekBytes(key) }

// PeekAll returns every value of a name. The values are borrowed, and the list
// lasts until the next call that returns one.
func (h *header) PeekAll(key string) [][]byte {
	return h.keepViews(h.appendAll(h.more().views[:0], key))
}

// values is PeekAll in a list of its own, which leaves the user's list as it is.
func (h *header) values(key string) [][]byte {
	extra := h.more()
	extra.values = h.appendAll(extra.values[:0], key)
	return extra.values
}

func (h *header) appendAll(views [][]byte, key string) [][]byte {
	if fields.RoleOf(key) == fields.RoleCookie {
		h.joinCookies()
	}
	for i := h.stored.Index(key, 0); i >= 0; i = h.stored.Index(key, i+1) {
		views = append(views, h.stored.Value(i))
	}
	if fields.RoleOf(key) == fields.RoleConnection && h.impliesClose() {
		views = append(views, closeOption)
	}
	return views
}

// PeekKeys returns the names that All yields. They are borrowed, and the list
// lasts until the next call that returns one.
func (h *header) PeekKeys() [][]byte {
	views := h.more().views[:0]
	for name := range h.each {
		views = append(views, name)
	}
	return h.keepViews(views)
}

// All yields the borrowed name and value of each field, in the order received or added.
// The loop may delete fields.
func (h *header) All() iter.Seq2[[]byte, []byte] {
	return func(yield func(key, value []byte) bool) { h.each(yield) }
}

// VisitAll calls f with what All yields.
func (h *header) VisitAll(f func(key, value []byte)) { h.each(always(f)) }

// always turns a visitor into a loop body that never breaks.
func always(f func(key, value []byte)) func(key, value []byte) bool {
	return func(key, value []byte) bool {
		f(key, value)
		return true
	}
}

// Len returns how many fields All yields.
func (h *header) Len() int {
	h.joinCookies()
	if h.impliesClose() {
		return len(h.stored.Fields) + 1
	}
	return len(h.stored.Fields)
}

// ContentLength returns the declared length of the body: 0 if there is none, -1
// if it is unknown and the body chunked, -2 if the body ends with the connection.
func (h *header) ContentLength() int { return h.length }

// ContentType returns the borrowed value of Content-Type, or nil.
func (h *header) ContentType() []byte { return h.stored.Find(HeaderContentType) }

// SetContentType sets Content-Type. An empty value removes it.
func (h *header) SetContentType(contentType string) { h.stored.SetContentType(contentType) }

// SetContentTypeBytes is SetContentType with bytes.
func (h *header) SetContentTypeBytes(contentType []byte) { h.SetContentType(asString(contentType)) }

// SetNoDefaultContentType decides whether a body without a Content-Type is
// written without one, until the next Reset.
func (h *header) SetNoDefaultContentType(noDefaultContentType bool) {
	h.stored.NoDefaultContentType = noDefaultContentType
}

// ContentEncoding returns the borrowed value of Content-Encoding, or nil.
func (h *header) ContentEncoding() []byte { return h.stored.Find(HeaderContentEncoding) }

// SetContentEncoding sets Content-Encoding. An empty value removes it.
func (h *header) SetContentEncoding(contentEncoding string) {
	h.stored.SetKnown(HeaderContentEncoding, contentEncoding)
}

// SetContentEncodingBytes is SetContentEncoding with bytes.
func (h *header) SetContentEncodingBytes(contentEncoding []byte) {
	h.SetContentEncoding(asString(contentEncoding))
}

// ConnectionClose reports whether the connection ends after this message.
func (h *header) ConnectionClose() bool { return h.stored.Closes }

// SetConnectionClose makes the connection end after this message.
func (h *header) SetConnectionClose() { h.stored.Closes = true }

// ResetConnectionClose undoes SetConnectionClose, and removes the option close from Connection.
func (h *header) ResetConnectionClose() {
	h.stored.Closes = false
	if !h.hasQuirks() {
		h.removeOption("close")
	} else if h.connectionHas("close") {
		h.stored.Remove(HeaderConnection, 0)
	}
}

// ConnectionUpgrade reports whether Connection lists the upgrade option.
func (h *header) ConnectionUpgrade() bool { return h.connectionHas("upgrade") }

// Protocol returns the borrowed HTTP version, by default HTTP/1.1.
func (h *header) Protocol() []byte { return h.protocol.Get(h.stored.Text, defaultProtocol) }

// IsHTTP11 reports whether the version is HTTP/1.1.
func (h *header) IsHTTP11() bool { return !h.http10 }

// DisableNormalizing makes names that are set or received from now until the next
// Reset keep their spelling, where they would take the form Content-Type. Lookups
// ignore case either way. It returns what NormalizingDisabled did.
func (h *header) DisableNormalizing() bool { return h.keepSpelling(true) }

// EnableNormalizing undoes DisableNormalizing. It returns what NormalizingDisabled did.
func (h *header) EnableNormalizing() bool { return h.keepSpelling(false) }

// NormalizingDisabled reports whether names keep their spelling.
func (h *header) NormalizingDisabled() bool { return h.stored.KeepsSpelling }

func (h *header) keepSpelling(keep bool) (was bool) {
	was = h.stored.KeepsSpelling
	h.stored.KeepsSpelling = keep
	return was
}
