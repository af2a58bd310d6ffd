package fields

import (
	"bytes"
	"math"
)

// CheckMethodAndTarget validates h.Method and h.Target, which locate their text in text.
// It sets all that h says about them, so every protocol must call it for each request.
func (h *Head) CheckMethodAndTarget(text []byte) *Error {
	method := h.Method.Of(text)
	target := h.Target.Of(text)
	h.Kind = KindOf(method)
	if h.Kind == OtherMethod && (len(method) == 0 || TokenLength(method) < len(method)) {
		return ErrMethod
	}
	h.PlainPath = Span{}
	switch {
	case len(target) == 0:
		return ErrTargetForm
	case target[0] == '/':
		end := h.ScanPath(text[:h.Target.End], int(h.Target.Start))
		if rest := text[end:h.Target.End]; len(rest) > 0 && VisibleLength(rest) < len(rest) {
			return ErrTargetByte
		}
		return nil
	case VisibleLength(target) < len(target):
		return ErrTargetByte
	}
	return h.parseTarget(method, target)
}

// ScanPath reads the path that starts with the slash at text[start], for as long as it is
// plain, and returns where it has stopped. It sets h.PlainPath.
func (h *Head) ScanPath(text []byte, start int) (end int) {
	h.PlainPath, end = scanPath(text, start)
	return end
}

// HidesDotSegment is the function of that name for h's target.
func (h *Head) HidesDotSegment() bool { return h.PlainPath.End == 0 && h.targetHidesDotSegment() }

// targetHidesDotSegment is apart so that the compiler inlines its caller.
//
//go:noinline
func (h *Head) targetHidesDotSegment() bool { return HidesDotSegment(h.Target.Of(h.Bytes)) }

// parseTarget accepts the forms of RFC 9112 3.2 that are not a path.
func (h *Head) parseTarget(method, target []byte) *Error {
	if string(target) == "*" && string(method) == "OPTIONS" {
		return nil
	}
	start := 0
	end := len(target)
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
