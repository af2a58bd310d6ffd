package files

import (
	"bytes"
	"math"
	"strconv"

	"github.com/tinehttp/tine/internal/fields"
)

// maxRanges bounds the parts of one response. A request for more gets the whole file.
const maxRanges = 256

type byteRange struct{ start, length int64 }

// appendTo appends the value of Content-Range.
func (r byteRange) appendTo(dst []byte, size int64) []byte {
	dst = strconv.AppendInt(append(dst, "bytes "...), r.start, 10)
	dst = strconv.AppendInt(append(dst, '-'), r.start+r.length-1, 10)
	return strconv.AppendInt(append(dst, '/'), size, 10)
}

// parseRanges appends the satisfiable ranges of a Range field (RFC 9110 14.1.2) to
// an empty slice. None stands for the whole file, and false for a 416.
func parseRanges(ranges []byteRange, field []byte, size int64) (_ []byteRange, ok bool) {
	unit, list, _ := bytes.Cut(field, []byte{'='})
	if size == 0 || !fields.EqualFold(bytes.TrimSpace(unit), "bytes") {
		return nil, true
	}
	asked := 0
	unsent := size
	for len(list) > 0 {
		var element []byte
		element, list, _ = bytes.Cut(list, []byte{','})
		element = bytes.TrimSpace(element)
		if len(element) == 0 {
			continue
		}
		r, ok := parseRange(element, size)
		if !ok {
			return nil, false
		}
		// Overlaps must not make the response longer than the file.
		asked++
		unsent -= r.length
		if asked > maxRanges || unsent < 0 {
			return nil, true
		}
		if r.length > 0 {
			ranges = append(ranges, r)
		}
	}
	return ranges, len(ranges) > 0 || asked == 0
}

// parseRange gives a length of zero to a range that lies outside the file.
func parseRange(element []byte, size int64) (_ byteRange, ok bool) {
	before, after, found := bytes.Cut(element, []byte{'-'})
	first, hasFirst := parsePosition(before)
	last, hasLast := parsePosition(after)
	switch {
	case len(before) == 0 && hasLast:
		return byteRange{size - min(last, size), min(last, size)}, true
	case hasFirst && found && len(after) == 0:
		last = math.MaxInt64
	case !hasFirst || !hasLast || last < first:
		return byteRange{}, false
	}
	return byteRange{first, max(min(last, size-1)-first+1, 0)}, true
}

// parsePosition takes a number that is too large for the largest.
func parsePosition(digits []byte) (_ int64, ok bool) {
	digits = bytes.TrimSpace(digits)
	if n, ok := fields.ParseLength(digits); ok {
		return n, true
	}
	return math.MaxInt64, len(digits) > 0 && len(bytes.TrimLeft(digits, "0123456789")) == 0
}
