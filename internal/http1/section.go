package http1

import "bytes"

// findLine returns the offset of the LF that ends the current line, or -1. The
// search resumes where it stopped, so input that drips in takes linear time.
func (m *Machine) findLine(in []byte) int {
	lf := bytes.IndexByte(in[m.searched:], '\n')
	if lf < 0 {
		m.searched = len(in)
		return -1
	}
	return m.searched + lf
}

// takeLine moves past the line that ends at lf and returns its bounds.
func (m *Machine) takeLine(in []byte, lf int) (start, end int, bareLF bool) {
	start, m.lineStart, m.searched = m.lineStart, lf+1, lf+1
	if lf > start && in[lf-1] == '\r' {
		return start, lf - 1, false
	}
	return start, lf, true
}

// fields adds field lines to s until the empty line that completes it.
func (m *Machine) fields(in []byte, s *Section) (complete bool, _ *Error) {
	limit := m.maxHeadSize()
	in = in[:min(len(in), limit)]
	for {
		if m.searched == m.lineStart && !m.bareLF { // a line that drips in is not scanned twice
			count, end := plainFields(in, m.lineStart, s.Fields[len(s.Fields):cap(s.Fields)])
			s.Fields, m.lineStart, m.searched = s.Fields[:len(s.Fields)+count], end, end
			if last := end + len(CRLF); last <= len(in) && string(in[end:last]) == CRLF {
				s.Bytes = in[:last:last]
				return true, nil
			}
		}
		lf := m.findLine(in)
		if lf < 0 {
			if len(in) == limit {
				return false, ErrHeadTooLarge
			}
			return false, nil
		}
		start, end, bareLF := m.takeLine(in, lf)
		// A head typed by hand has LF throughout. One LF among CRLFs is how a
		// field gets past a proxy that takes it for part of a value.
		if bareLF != m.bareLF {
			if !m.Responses {
				return false, errLineEnd
			}
			m.Head.Close = true
		}
		if start == end {
			s.Bytes = in[: lf+1 : lf+1]
			return true, nil
		}
		field, err := parseField(in[:end], start)
		if err != nil {
			if err = m.mendField(in[:end], start, s, err); err != nil {
				return false, err
			}
			continue
		}
		if err := m.addField(s, field); err != nil {
			return false, err
		}
	}
}

// addField keeps the index from growing past MaxFields. Fields for which it has room are
// counted once their section is complete.
func (m *Machine) addField(s *Section, field Field) *Error {
	if len(s.Fields) == cap(s.Fields) && m.exceedsMaxFields(len(s.Fields)+1) {
		return ErrTooManyFields
	}
	s.Fields = append(s.Fields, field)
	return nil
}

func (m *Machine) exceedsMaxFields(count int) bool { return m.MaxFields > 0 && count > m.MaxFields }

// parseField parses the line that runs from start to the end of in.
func parseField(in []byte, start int) (Field, *Error) {
	colon := start + leading(&tokenBytes, in[start:])
	if colon == start || colon == len(in) || in[colon] != ':' {
		if isSpace(in[start]) {
			return Field{}, errFolded
		}
		return Field{}, errFieldName
	}
	value := skipSpace(in[colon+1:])
	if HasControl(value) {
		return Field{}, errFieldValue
	}
	valueStart := len(in) - len(value)
	return Field{span(start, colon), span(valueStart, valueStart+len(trimSpace(value)))}, nil
}

func (m *Machine) headFields(in []byte) (Event, int, *Error) {
	if complete, err := m.fields(in, &m.Head.Section); !complete {
		return NeedMore, 0, err
	}
	if m.exceedsMaxFields(len(m.Head.Fields)) {
		return NeedMore, 0, ErrTooManyFields
	}
	if err := m.frame(); err != nil {
		return NeedMore, 0, err
	}
	m.ExpectBody(m.Head.Length)
	return GotHead, len(m.Head.Bytes), nil
}

func (m *Machine) trailer(in []byte) (Event, int, *Error) {
	if complete, err := m.fields(in, &m.Trailer); !complete {
		return NeedMore, 0, err
	}
	if m.exceedsMaxFields(len(m.Trailer.Fields)) {
		return NeedMore, 0, ErrTooManyFields
	}
	if m.Responses {
		m.Trailer.drop("")
	}
	m.enter(inStartLine)
	return GotEnd, len(m.Trailer.Bytes), nil
}

// ExpectTrailer makes m read a trailer section next, for a caller that has read
// the chunks by other means.
func (m *Machine) ExpectTrailer() {
	m.Trailer = Section{Fields: m.Trailer.Fields[:0]}
	m.bareLF = false
	m.enter(inTrailer)
}

// ExpectBody makes m read a body of the given length next, for a caller that
// has read the head by other means.
func (m *Machine) ExpectBody(length int64) {
	switch length {
	case Chunked:
		m.padding = 0
		m.enter(inChunkSize)
	case UntilClose:
		m.enter(inBodyUntilClose)
	default:
		m.remaining = length
		m.enter(inBody)
	}
}
