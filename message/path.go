package message

import (
	"bytes"
	"slices"

	"github.com/tinehttp/tine/internal/fields"
)

// rooted gives path a leading slash, in place.
func rooted(path []byte) []byte {
	if len(path) > 0 && path[0] == '/' {
		return path
	}
	return slices.Insert(path, 0, '/')
}

// What removeDotSegments does with an empty segment.
const (
	keepDoubledSlashes  = false
	mergeDoubledSlashes = true
)

// removeDotSegments resolves "." and ".." in a rooted path, in place (RFC 3986 5.2.4).
func removeDotSegments(path []byte, mergeSlashes bool) []byte {
	out := path[:1] // ends in a slash whenever a segment is about to be read
	for rest, more := path[1:], true; more; {
		var segment []byte
		segment, rest, more = bytes.Cut(rest, []byte{'/'})
		switch {
		case string(segment) == "..":
			out = out[:max(1, bytes.LastIndexByte(out[:len(out)-1], '/')+1)]
		case string(segment) == "." || (len(segment) == 0 && mergeSlashes):
		case more:
			out = append(append(out, segment...), '/')
		default:
			out = append(out, segment...)
		}
	}
	return out
}

// appendResolvedPath appends an encoded path without the segments that URI.Path removes.
// The others keep their spelling.
func appendResolvedPath(dst, path []byte, keep *byteSet) []byte {
	root := len(dst)
	dst = append(dst, '/') // dst ends in a slash whenever a segment is about to be read
	for len(path) > 0 {
		var segment, slash []byte
		segment, slash, path = fields.CutEncodedSegment(path)
		dots := fields.CountDots(segment)
		if len(segment) > 0 && dots == 0 {
			dst = append(appendEncodedPath(dst, segment, keep), slash...)
			continue
		}
		dst = dropLastSegment(dst, root)
		if dots == 2 {
			dst = dropLastSegment(dst, root)
		}
		dst = append(dst, '/')
	}
	return dst
}

// dropLastSegment cuts the encoded path at dst[root:] before its last slash.
func dropLastSegment(dst []byte, root int) []byte {
	for i := len(dst) - 1; i > root; i-- {
		if dst[i] == '/' || hasPrefixFold(asString(dst[i:]), "%2F") {
			return dst[:i]
		}
	}
	return dst[:root]
}

// appendEncodedPath appends a path that is encoded already, and escapes what its
// author missed.
func appendEncodedPath(dst, path []byte, keep *byteSet) []byte {
	for i, c := range path {
		if keep[c] && (c != '%' || startsEscape(path[i:])) {
			dst = append(dst, c)
		} else {
			dst = appendEscape(dst, c)
		}
	}
	return dst
}
