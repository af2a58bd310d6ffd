package fields

import "slices"

// MaxTrailerNames keeps the search of each field among them linear.
const MaxTrailerNames = 64

// A Trailer is the part of a Header that only a message with a trailer needs. Fields
// that are set for a trailer stay in the Header's table.
type Trailer struct {
	Received Table
	names    [][]byte // the latest result of TrailerNames
}

func (t *Trailer) reset() {
	t.Received.Reset()
	clear(t.names)
	t.names = t.names[:0]
}

func (h *Header) trailer() *Trailer {
	if h.Trailer == nil {
		h.Trailer = new(Trailer)
	}
	return h.Trailer
}

// notInTrailer lists the fields, beyond those with a role, that a recipient needs
// before the body (RFC 9110 6.5.1).
var notInTrailer = [...]string{
	"Age", "Authorization", "Cache-Control", "Content-Encoding", "Content-Range",
	"Expect", "Expires", "Forwarded", "If-Match", "If-Modified-Since", "If-None-Match",
	"If-Range", "If-Unmodified-Since", "Keep-Alive", "Location", "Max-Forwards", "Pragma",
	"Proxy-Authenticate", "Proxy-Authorization", "Proxy-Connection", "Range", "Retry-After",
	"TE", "Upgrade", "Vary", "WWW-Authenticate", "X-Real-IP",
}

func allowedInTrailer(name []byte) bool {
	const forwarded = "X-Forwarded-"
	if !IsToken(asString(name)) || RoleOf(asString(name)) != Ordinary {
		return false
	}
	if len(name) >= len(forwarded) && EqualFold(name[:len(forwarded)], forwarded) {
		return false
	}
	return !slices.ContainsFunc(notInTrailer[:], func(other string) bool { return EqualFold(name, other) })
}

// ContainsName reports whether names holds name, in any case.
func ContainsName(names [][]byte, name []byte) bool {
	return slices.ContainsFunc(names, func(other []byte) bool { return EqualFold(other, asString(name)) })
}

// AppendTrailerNames appends the new names of a comma-separated list, and reports
// whether none had to be refused. They point into list.
func AppendTrailerNames(names [][]byte, list []byte) (_ [][]byte, ok bool) {
	ok = true
	for len(list) > 0 {
		var name []byte
		name, list = CutElement(list)
		switch {
		case len(name) == 0 || ContainsName(names, name):
		case len(names) < MaxTrailerNames && allowedInTrailer(name):
			names = append(names, slices.Clip(name))
		default:
			ok = false
		}
	}
	return names, ok
}

// HasReceivedTrailer reports whether any field arrived in a trailer.
func (h *Header) HasReceivedTrailer() bool {
	return h.Trailer != nil && len(h.Trailer.Received.Fields) > 0
}

// TrailerNames returns the names that were announced or received, each once. The list
// lasts until the next call.
func (h *Header) TrailerNames() [][]byte {
	i := h.Index("Trailer", 0)
	if i < 0 && !h.HasReceivedTrailer() {
		return nil
	}
	trailer := h.trailer()
	names := trailer.names[:0]
	for ; i >= 0; i = h.Index("Trailer", i+1) {
		names, _ = AppendTrailerNames(names, h.Value(i))
	}
	for i := range trailer.Received.Fields {
		names, _ = AppendTrailerNames(names, trailer.Received.Name(i))
	}
	if !h.KeepsSpelling {
		for _, name := range names {
			NormalizeName(name)
		}
	}
	trailer.names = names
	return slices.Clip(names)
}

// BelongsInTrailer reports whether field i was set under one of the trailer's
// names. A field that arrived in the head never does, whatever was announced.
func (h *Header) BelongsInTrailer(i int, names [][]byte) bool {
	return len(names) > 0 && h.Fields[i].Value.End > h.Received && ContainsName(names, h.Name(i))
}

// EachInTrailer visits the fields that were received in a trailer, and then those that
// were set under one of names.
func (h *Header) EachInTrailer(names [][]byte, visit func(name, value []byte)) {
	if h.Trailer == nil {
		return
	}
	received := &h.Trailer.Received
	for i := range received.Fields {
		visit(received.Name(i), received.Value(i))
	}
	for i := range h.Fields {
		if h.BelongsInTrailer(i, names) {
			visit(h.Name(i), h.Value(i))
		}
	}
}

// EachSentInTrailer visits the fields that follow the body on the wire. A value may hold
// control characters, which the encoder must replace as CleanValue does.
func (h *Header) EachSentInTrailer(visit func(name, value []byte)) {
	names := h.TrailerNames()
	h.EachInTrailer(names, func(name, value []byte) {
		if ContainsName(names, name) {
			visit(name, value)
		}
	})
}

// LoadTrailer copies a received trailer into h.
func (h *Header) LoadTrailer(section *Section) {
	if len(section.Fields) == 0 && h.Trailer == nil {
		return
	}
	received := &h.trailer().Received
	received.Load(section.Bytes, section.Fields)
	if h.KeepsSpelling {
		return
	}
	for i := range received.Fields {
		NormalizeName(received.Name(i))
	}
}

// AppendList appends names as a comma-separated list.
func AppendList(dst []byte, names [][]byte) []byte {
	for i, name := range names {
		if i > 0 {
			dst = append(dst, ", "...)
		}
		dst = append(dst, name...)
	}
	return dst
}
