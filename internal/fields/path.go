package fields

import "bytes"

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
