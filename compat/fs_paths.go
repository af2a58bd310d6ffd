package fasthttp

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
)

// A PathRewriteFunc returns the path that an FS is to serve. It may borrow from ctx. A
// path with a ".." segment is not found.
type PathRewriteFunc func(ctx *RequestCtx) []byte

// NewPathPrefixStripper takes prefixSize bytes off a path that has that many.
func NewPathPrefixStripper(prefixSize int) PathRewriteFunc {
	return func(ctx *RequestCtx) []byte {
		path := ctx.Path()
		if len(path) >= prefixSize {
			path = path[prefixSize:]
		}
		return path
	}
}

// NewPathSlashesStripper takes slashesCount segments off the path.
func NewPathSlashesStripper(slashesCount int) PathRewriteFunc {
	return func(ctx *RequestCtx) []byte { return stripSegments(ctx.Path(), slashesCount) }
}

// NewVHostPathRewriter takes slashesCount segments off the path, and puts the host in
// front. A host that is not one plain segment counts as "invalid-host".
func NewVHostPathRewriter(slashesCount int) PathRewriteFunc {
	return func(ctx *RequestCtx) []byte {
		host := ctx.Host()
		if len(host) == 0 || host[0] == '.' || bytes.ContainsAny(host, `/\`) {
			host = []byte("invalid-host")
		}
		return slices.Concat([]byte{'/'}, host, stripSegments(ctx.Path(), slashesCount))
	}
}

func stripSegments(path []byte, count int) []byte {
	for ; count > 0 && len(path) > 0; count-- {
		next := bytes.IndexByte(path[1:], '/')
		if next < 0 {
			return path[:0]
		}
		path = path[1+next:]
	}
	return path
}

// ParseByteRange returns the first and last byte of a Range with one range, in content of
// contentLength bytes. It fails if none of them is in the content.
func ParseByteRange(byteRange []byte, contentLength int) (startPos, endPos int, err error) {
	spec, isBytes := bytes.CutPrefix(byteRange, []byte("bytes="))
	first, last, hasDash := bytes.Cut(spec, []byte{'-'})
	startPos = parsePosition(first)
	endPos = contentLength - 1
	switch n := parsePosition(last); {
	case len(first) == 0 && n > 0:
		startPos = max(contentLength-n, 0)
	case len(last) > 0:
		endPos = min(endPos, n)
	}
	if !isBytes || !hasDash || startPos < 0 || endPos < startPos {
		return 0, 0, fmt.Errorf("fasthttp: %q is not one byte range within %d bytes", byteRange, contentLength)
	}
	return startPos, endPos, nil
}

// parsePosition returns -1 for anything but a number.
func parsePosition(digits []byte) int {
	n, err := strconv.ParseUint(string(digits), 10, strconv.IntSize-1)
	if err != nil {
		return -1
	}
	return int(n)
}
