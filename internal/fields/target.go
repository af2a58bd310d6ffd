package fields

import (
	"bytes"
	"math"
)

// CheckMethodAndTarget validates h.Method and h.Target, which locate their text in text.
// It sets all that h says about them, so every protocol must call it for each request.
func (h *Head) CheckMethodAndTarget(text []byte) *Error {
	method, target := h.Method.Of(text), h.Target.Of(text)
	switch {
	case len(method) == 0 || TokenLength(method) < len(method):
		return ErrMethod
	case len(target) == 0:
		return ErrTargetForm
	case LeadingFrom('!', target) < len(target):
		return ErrTargetByte
	case target[0] == '/':
		return nil
	}
	return h.parseTarget(method, target)
}

// parseTarget accepts the forms of RFC 9112 3.2 that are not a path.
func (h *Head) parseTarget(method, target []byte) *Error {
	if string(target) == "*" && string(method) == "OPTIONS" {
		return nil
	}
	start, end := 0, len(target)
	if string(method) != "CONNECT" {
		scheme := leading(&schemeBytes, target)
		if scheme == 0 || (target[0]|0x20)-'a' > 'z'-'a' || !bytes.HasPrefix(target[scheme:], []byte("://")) {
			return ErrTargetForm
		}
		start = scheme + len("://")
		if n := bytes.IndexAny(target[start:], "/?#"); n >= 0 {
			end = start + n
		}
	} else if !endsInPort(target) {
		return ErrNoPort
	}
	if start == end || !ValidHost(target[start:end]) {
		return ErrAuthority
	}
	h.Authority = SpanOf(int(h.Target.Start)+start, int(h.Target.Start)+end)
	return nil
}

func endsInPort(authority []byte) bool {
	colon := bytes.LastIndexByte(authority, ':')
	port, ok := ParseLength(authority[colon+1:])
	return colon >= 0 && ok && port > 0 && port <= math.MaxUint16
}
