package message

import (
	"strconv"
	"strings"

	"github.com/tinehttp/tine/internal/http1"
)

// put is Set, or Add if another is true.
func (h *header) put(name, value string, another bool) {
	switch r := roleOf(name); {
	case r == ordinary || h.noSpecialFields:
		h.putOrdinary(name, value, another)
	case r == roleCookie || r == roleSetCookie:
		if !another && !h.hasQuirks() {
			h.remove(roleNames[r], 0, anyCase)
		}
		h.addKnown(roleNames[r], value)
	case r == roleContentLength:
		if length, ok := http1.ParseLength(asBytes(trim(value))); ok {
			h.setLength(intLength(length))
		}
	case r == roleTransferEncoding: // follows from the length alone
	case r == roleDate && h.ignoresDate:
	case r == roleTrailer && another: // without a copy, the value of every Set would escape
		_ = h.AddTrailer(strings.Clone(value)) // forbidden names are left out
	case r == roleTrailer:
		_ = h.SetTrailer(strings.Clone(value))
	case r == roleConnection && another && !h.hasQuirks():
		h.addOptions(value)
	case r == roleHost:
		h.setHost(value)
	case r == roleConnection:
		h.setKnown(HeaderConnection, value)
		h.closes = h.connectionHas("close")
	default:
		h.setKnown(roleNames[r], value)
	}
}

// addOptions extends Connection in one line, since some peers read only the first.
func (h *header) addOptions(options string) {
	if options == "" {
		return
	}
	list := h.scratch()
	for i := h.index(HeaderConnection, 0, anyCase); i >= 0; i = h.index(HeaderConnection, i+1, anyCase) {
		*list = append(append(*list, h.value(i)...), ", "...)
	}
	*list = append(*list, options...)
	h.setKnown(HeaderConnection, asString(*list))
	h.closes = h.closes || h.connectionHas("close")
}

func (h *header) setHost(host string) {
	h.setKnown(HeaderHost, host)
	if h.owner != nil {
		h.owner.followHost()
	}
}

func (h *header) putOrdinary(name, value string, another bool) {
	if name == "" {
		return
	}
	if !http1.IsToken(name) {
		cleaned := h.scratch()
		assign(cleaned, name)
		http1.CleanName(*cleaned)
		name = asString(*cleaned)
	}
	i, added := 0, true
	if another {
		i = h.add(name, value)
	} else {
		i, added = h.set(name, value, anyCase)
	}
	if added && !h.keepsSpelling {
		normalizeName(h.name(i))
	}
	if http1.HasControl(h.value(i)) {
		h.disarm(h.value(i))
	}
}

// disarm blanks what could end a line. Other control characters last until the field
// is written, or a value that is malformed would pass a handler's check as a good one.
func (h *header) disarm(value []byte) {
	h.lines = -1
	for i, c := range value {
		if c == '\r' || c == '\n' {
			value[i] = ' '
		}
	}
}

// setKnown sets a field whose name needs no cleaning. An empty value removes it.
func (h *header) setKnown(name, value string) {
	if value == "" {
		h.remove(name, 0, anyCase)
		return
	}
	i, _ := h.set(name, value, anyCase)
	http1.CleanValue(h.value(i))
}

func (h *header) addKnown(name, value string) {
	if value != "" {
		http1.CleanValue(h.value(h.add(name, value)))
	}
}

// setLength makes the framing fields agree with length.
func (h *header) setLength(length int) {
	h.clearLength()
	h.length = length
	switch {
	case h.noSpecialFields:
	case length >= 0:
		var digits [20]byte
		h.add(HeaderContentLength, asString(strconv.AppendInt(digits[:0], int64(length), 10)))
	case length == http1.Chunked:
		h.add(HeaderTransferEncoding, "chunked")
	}
}

func (h *header) clearLength() {
	if h.length = 0; !h.noSpecialFields {
		h.remove(HeaderContentLength, 0, anyCase)
		h.remove(HeaderTransferEncoding, 0, anyCase)
	}
}

func (h *header) setProtocol(protocol string) {
	h.protocol.assign(protocol)
	for i, c := range h.protocol.set {
		if !targetBytes[c] {
			h.protocol.set[i] = '_'
		}
	}
	h.http10 = protocol != "" && protocol != "HTTP/1.1"
}
