package http1

import (
	"bytes"
	"math"
)

const tlsHandshakeRecord = 0x16

func (m *Machine) startLine(in []byte) (Event, int, *Error) {
	if len(in) == 0 {
		return NeedMore, 0, nil
	}
	if m.searched == 0 && !m.Responses && m.plainRequestLine(in) {
		return m.headFields(in)
	}
	// Another protocol may never send an LF, so its first byte has to do.
	if c := in[0]; !tokenBytes[c] && c != '\r' && c != '\n' {
		return NeedMore, 0, m.firstByteError(c)
	}
	limit := m.maxHeadSize()
	lf := m.findLine(in[:min(len(in), limit)])
	switch {
	case lf >= 0:
	case len(in) < limit:
		return NeedMore, 0, nil
	case m.Responses:
		return NeedMore, 0, ErrHeadTooLarge
	default:
		return NeedMore, 0, errTargetTooLong
	}
	_, end, bareLF := m.takeLine(in, lf)
	if end == 0 { // RFC 9112 2.2: some clients send an empty line after a body
		m.enter(inStartLine)
		return NeedMore, lf + 1, nil
	}
	m.Head.clear()
	m.Head.FieldsStart, m.state, m.bareLF = lf+1, inFields, bareLF
	var err *Error
	if m.Responses {
		err = m.Head.parseStatusLine(in[:end])
	} else {
		err = m.Head.parseRequestLine(in[:end])
	}
	if err != nil {
		return NeedMore, 0, err
	}
	return m.headFields(in)
}

// plainRequestLine takes a whole line with a path, HTTP/1.1 and CRLF in one pass.
// Any other is left to parseRequestLine.
func (m *Machine) plainRequestLine(in []byte) bool {
	const ending = " HTTP/1.1\r\n"
	space := len("GET")
	if len(in) < len("GET /") || string(in[:len("GET /")]) != "GET /" {
		if space = leading(&tokenBytes, in); space == 0 || space+2 > len(in) || string(in[space:space+2]) != " /" {
			return false
		}
	}
	end := space + 1 + leadingFrom('!', in[space+1:])
	next := end + len(ending)
	if next > min(len(in), m.maxHeadSize()) || string(in[end:next]) != ending {
		return false
	}
	h := &m.Head
	h.clear()
	h.Method, h.Target, h.Version = span(0, space), span(space+1, end), span(end+1, next-len(CRLF))
	h.FieldsStart, h.HTTP11 = next, true
	m.state, m.bareLF, m.lineStart, m.searched = inFields, false, next, next
	return true
}

func (h *Head) clear() {
	fields := h.Fields[:0]
	*h = Head{}
	h.Fields = fields
}

func (m *Machine) firstByteError(c byte) *Error {
	switch {
	case m.Responses:
		return errStatusLine
	case c == tlsHandshakeRecord:
		return errTLS
	}
	return errMethod
}

func (h *Head) parseRequestLine(line []byte) *Error {
	methodEnd := leading(&tokenBytes, line)
	if methodEnd == len(line) {
		return errRequestLine
	}
	if methodEnd == 0 || line[methodEnd] != ' ' {
		return errMethod
	}
	targetStart := methodEnd + 1
	targetEnd := targetStart + leadingFrom('!', line[targetStart:])
	if targetEnd < len(line) && line[targetEnd] != ' ' {
		return errTargetByte
	}
	if targetEnd == targetStart || targetEnd == len(line) {
		return errRequestLine
	}
	h.Method, h.Target, h.Version = span(0, methodEnd), span(targetStart, targetEnd), span(targetEnd+1, len(line))
	if err := h.parseVersion(h.Version.Of(line)); err != nil {
		if bytes.IndexByte(h.Version.Of(line), ' ') >= 0 {
			return errRequestLine
		}
		return err
	}
	if line[targetStart] == '/' {
		return nil
	}
	return h.parseTarget(h.Method.Of(line), h.Target.Of(line))
}

func (h *Head) parseVersion(v []byte) *Error {
	if len(v) != len("HTTP/1.1") || string(v[:5]) != "HTTP/" || !digitBytes[v[5]] || v[6] != '.' || !digitBytes[v[7]] {
		return errVersion
	}
	if v[5] != '1' {
		return errMajorVersion
	}
	h.HTTP11 = v[7] != '0' // RFC 9110 2.5: a later minor version is read as ours
	return nil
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
			return errTargetForm
		}
		start = scheme + len("://")
		if n := bytes.IndexAny(target[start:], "/?#"); n >= 0 {
			end = start + n
		}
	} else if !endsInPort(target) {
		return errNoPort
	}
	if start == end || !ValidHost(target[start:end]) {
		return errAuthority
	}
	h.Authority = span(int(h.Target.Start)+start, int(h.Target.Start)+end)
	return nil
}

func endsInPort(authority []byte) bool {
	colon := bytes.LastIndexByte(authority, ':')
	port, ok := ParseLength(authority[colon+1:])
	return colon >= 0 && ok && port > 0 && port <= math.MaxUint16
}
