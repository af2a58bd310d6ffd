package message

import (
	"bytes"
	"slices"
)

// Target returns the path and query to pass the request on with, in the form of a
// request line. Decoded, they are exactly URI().Path() and URI().QueryArgs(), with all
// changes made to those. So whoever gets them serves what a handler has checked.
//
// Dot segments and doubled slashes are resolved, unless the URI has
// DisablePathNormalizing. With the same exception, a ';' or a stray '%' in the query is
// escaped once QueryArgs has been used. The rest keeps its spelling, %2F too. The target of
// CONNECT and "*" are returned as they are. The bytes are borrowed, and last until the next call.
func (req *Request) Target() []byte {
	if h := &req.Header; h.IsConnect() && !bytes.HasPrefix(h.RequestURI(), rootPath) {
		return h.RequestURI()
	}
	u := req.URI()
	if string(u.pathOriginal) == "*" { // RFC 9112 3.2.4
		return u.PathOriginal()
	}
	u.requestURI = req.appendPassedQuery(u.appendPath(u.requestURI[:0], &passedPathBytes))
	return slices.Clip(u.requestURI)
}

// appendPassedQuery escapes what others read differently from QueryArgs, if that was used.
// Package net/url skips a pair with a ';' or a stray '%', and so finds the next of its name.
func (req *Request) appendPassedQuery(dst []byte) []byte {
	u := &req.uri
	query := u.QueryString()
	if !u.argsParsed || len(query) == 0 || u.DisablePathNormalizing || req.Header.hasQuirks() {
		return u.appendQuery(dst)
	}
	return appendEncodedPath(append(dst, '?'), query, &passedQueryBytes)
}

// IsReceived reports whether the head or the URI of req came from a peer, directly or
// by CopyTo. Such a request is sent on with its Target.
func IsReceived(req *Request) bool { return req.Header.received > 0 || req.uri.received }

// HidesDotSegment reports whether decoding the path of a request target makes a "." or
// ".." segment. Servers disagree on which resource such a target names.
func HidesDotSegment(target []byte) bool {
	if bytes.IndexByte(target, '%') < 0 {
		return false
	}
	path := target[:indexAnyOrEnd(asString(target), "?#")]
	afterEscape := false
	for len(path) > 0 {
		var segment, slash []byte
		segment, slash, path = cutEncodedSegment(path)
		beforeEscape := len(slash) > 1
		if dots := countDots(segment); dots > 0 && (len(segment) > dots || afterEscape || beforeEscape) {
			return true
		}
		afterEscape = beforeEscape
	}
	return false
}
