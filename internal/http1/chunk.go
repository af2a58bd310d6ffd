package http1

import (
	"math"

	"github.com/tinehttp/tine/internal/fields"
)

// maxChunkLine limits a chunk size with its extensions.
const maxChunkLine = 4 << 10

func (m *Machine) chunkSize(in []byte) (Event, int, *fields.Error) {
	lf := m.findLine(in[:min(len(in), maxChunkLine)])
	if lf < 0 {
		if len(in) >= maxChunkLine {
			return NeedMore, 0, errChunkPadding
		}
		return NeedMore, 0, nil
	}
	_, end, bareLF := m.takeLine(in, lf)
	if bareLF {
		return NeedMore, 0, errLineEnd
	}
	size, extensions, ok := cutChunkSize(in[:end])
	switch {
	case !ok:
		return NeedMore, 0, errChunkSize
	case validExtensions(extensions):
	case m.Responses: // the size is padded, or what follows it has no grammar
		m.Head.Close = true
	case len(fields.SkipSpace(extensions)) == 0:
		return NeedMore, 0, errChunkSize
	default:
		return NeedMore, 0, errChunkExt
	}
	// Extensions may not outgrow the data by more than a head's worth, or a
	// body under its limit could take gigabytes to send.
	const longestSize = 16
	m.padding = max(0, m.padding+int64(max(0, end-longestSize))-size)
	if m.padding > int64(m.maxHeadSize()) {
		return NeedMore, 0, errChunkPadding
	}
	if size == 0 {
		m.ExpectTrailer()
	} else {
		m.remaining = size
		m.enter(inChunkData)
	}
	return NeedMore, lf + 1, nil
}

func cutChunkSize(line []byte) (size int64, rest []byte, ok bool) {
	digits := 0
	for ; digits < len(line); digits++ {
		digit := fields.HexValue(line[digits])
		if digit > 15 {
			break
		}
		if size > math.MaxInt64>>4 {
			return 0, nil, false
		}
		size = size<<4 | int64(digit)
	}
	rest = line[digits:]
	extensions := fields.SkipSpace(rest)
	return size, rest, digits > 0 && (len(extensions) == 0 || extensions[0] == ';')
}

// validExtensions checks the grammar of RFC 9112 7.1.1. Nothing reads the
// extensions, but a proxy may let an open quote run past the end of the line.
func validExtensions(b []byte) bool {
	if fields.HasControl(b) {
		return false
	}
	for len(b) > 0 {
		b = fields.SkipSpace(b)
		if len(b) == 0 || b[0] != ';' {
			return false
		}
		b = fields.SkipSpace(b[1:])
		n := fields.TokenLength(b)
		if n == 0 {
			return false
		}
		b = b[n:]
		if value := fields.SkipSpace(b); len(value) > 0 && value[0] == '=' {
			value = fields.SkipSpace(value[1:])
			n = max(fields.TokenLength(value), quotedLength(value))
			if n == 0 {
				return false
			}
			b = value[n:]
		}
	}
	return true
}

// quotedLength measures the quoted string that b starts with; zero means none.
func quotedLength(b []byte) int {
	if len(b) == 0 || b[0] != '"' {
		return 0
	}
	for i := 1; i < len(b); i++ {
		switch b[i] {
		case '\\':
			i++
		case '"':
			return i + 1
		}
	}
	return 0
}

func (m *Machine) chunkEnd(in []byte) (Event, int, *fields.Error) {
	n := min(len(in), len(CRLF))
	if string(in[:n]) != CRLF[:n] {
		return NeedMore, 0, errChunkEnd
	}
	if n < len(CRLF) {
		return NeedMore, 0, nil
	}
	m.enter(inChunkSize)
	return NeedMore, n, nil
}
