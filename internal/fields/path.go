package fields

import (
	"bytes"
	"math/bits"
)

// plainPathBytes are those that stand for themselves in a path, but for the slash and the dot.
var plainPathBytes = func() (set [256]bool) {
	for c := range set {
		set[c] = c > ' ' && c != 0x7f && c != '/' && c != '.' && c != '%' && c != '?' && c != '#'
	}
	return set
}()

// IsPlainPath reports whether decoding and resolving are sure to leave path as it is.
func IsPlainPath(path []byte) bool {
	if len(path) == 0 || path[0] != '/' {
		return false
	}
	_, end := scanPath(path, 0)
	return end == len(path)
}

// scanPath returns the first offset after the slash at text[start] whose byte decoding or
// resolving might change, or that ends the path. plain is empty unless it ends the path.
func scanPath(text []byte, start int) (plain Span, end int) {
	end = start + 1
	for uint(end) < uint(len(text)) {
		if c := text[end]; !plainPathBytes[c] {
			if c == ' ' || c == '?' || c == '#' {
				break
			}
			if (c != '.' && c != '/') || text[end-1] == '/' {
				return Span{}, end
			}
		}
		for end++; end+wordSize <= len(text); end += wordSize {
			if stops := pathStops(wordAt(asString(text), end-1), wordAt(asString(text), end)); stops != 0 {
				end += bits.TrailingZeros64(stops) / 8
				break
			}
		}
	}
	return SpanOf(start, end), end
}

// pathStops is zero if every byte of word is plain. Otherwise its lowest bit lies in the first
// one that may not be. before has the byte that precedes each.
func pathStops(before, word uint64) uint64 {
	question := word ^ '?'*lowBits
	dotOrSlashAfterSlash := (before ^ '/'*lowBits) | ((word | lowBits) ^ '/'*lowBits)
	return ((word - '&'*lowBits) | (word + lowBits) | (question - lowBits) | (dotOrSlashAfterSlash - lowBits)) & highBits
}

// CutEncodedSegment splits an encoded path at its first slash, which may be %2F. At the
// last segment, slash is empty.
func CutEncodedSegment(path []byte) (segment, slash, rest []byte) {
	for i, c := range path {
		if c == '/' {
			return path[:i], path[i : i+1], path[i+1:]
		}
		if c == '%' && hasPrefixFold(asString(path[i:]), "%2F") {
			return path[:i], path[i : i+3], path[i+3:]
		}
	}
	return path, nil, nil
}

// CountDots returns 1 if an encoded segment decodes to ".", 2 if to "..", and else 0.
func CountDots(segment []byte) (dots int) {
	for rest := asString(segment); rest != ""; dots++ {
		switch {
		case dots == 2:
			return 0
		case rest[0] == '.':
			rest = rest[1:]
		case hasPrefixFold(rest, "%2E"):
			rest = rest[3:]
		default:
			return 0
		}
	}
	return dots
}

// HidesDotSegment reports whether decoding the path of a request target makes a "." or
// ".." segment. Servers disagree on which resource such a target names.
func HidesDotSegment(target []byte) bool {
	if bytes.IndexByte(target, '%') < 0 {
		return false
	}
	path := target
	if end := bytes.IndexAny(target, "?#"); end >= 0 {
		path = target[:end]
	}
	afterEscape := false
	for len(path) > 0 {
		var segment, slash []byte
		segment, slash, path = CutEncodedSegment(path)
		beforeEscape := len(slash) > 1
		if dots := CountDots(segment); dots > 0 && (len(segment) > dots || afterEscape || beforeEscape) {
			return true
		}
		afterEscape = beforeEscape
	}
	return false
}

func hasPrefixFold(s, prefix string) bool {
	return len(s) >= len(prefix) && EqualFold(asBytes(s[:len(prefix)]), prefix)
}
