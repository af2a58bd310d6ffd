package http1

import (
	"bytes"
	"slices"
)

// This file is what a response may do and a request may not. A client reads what other
// clients read, since it cannot have the server mended. Where recipients could disagree
// about such a response, Head.Close is set, so that no other request gets the rest of it.

func (h *Head) parseStatusLine(line []byte) *Error {
	const versionEnd, digits = len("HTTP/1.1"), len("200")
	if len(line) <= versionEnd || line[versionEnd] != ' ' {
		return errStatusLine
	}
	h.Version = span(0, versionEnd)
	switch err := h.parseVersion(h.Version.Of(line)); {
	case err == errMajorVersion: // a gateway that passes on the version of its upstream
		h.HTTP11, h.Close = line[len("HTTP/")] != '0', true
	case err != nil:
		return err
	}
	code, reason, _ := bytes.Cut(skipSpace(line[versionEnd:]), []byte{' '})
	status, ok := ParseLength(code)
	if !ok || len(code) != digits || status < 100 {
		return errStatusLine
	}
	if HasControl(reason) {
		CleanValue(reason)
		h.Close = true
	}
	h.Status, h.Reason = int(status), span(len(line)-len(reason), len(line))
	return nil
}

// mendField adds to s the line from start to the end of in, which parseField has refused
// with fault. A field that it leaves without a name is one to drop once s is complete.
func (m *Machine) mendField(in []byte, start int, s *Section, fault *Error) *Error {
	if !m.Responses {
		return fault
	}
	m.Head.Close = true
	if isSpace(in[start]) && len(s.Fields) > 0 {
		return unfold(in, start, &s.Fields[len(s.Fields)-1])
	}
	colon := start + leading(&spacedNameBytes, in[start:])
	if isSpace(in[start]) || colon == start || colon == len(in) || in[colon] != ':' {
		return fault
	}
	value := skipSpace(in[colon+1:])
	if HasControl(value) {
		return errFieldValue
	}
	valueStart := len(in) - len(value)
	field := Field{Value: span(valueStart, valueStart+len(trimSpace(value)))}
	// RFC 9112 5.1 has the space before a colon removed. Other clients do not know the
	// field then, so it must not decide where the body ends.
	name := trimSpace(in[start:colon])
	if IsToken(string(name)) && !EqualFold(name, "Content-Length") && !EqualFold(name, "Transfer-Encoding") {
		field.Name = span(start, start+len(name))
	}
	return m.addField(s, field)
}

// unfold joins the line from start to the value before it with one space, as a client
// must (RFC 9112 5.2).
func unfold(in []byte, start int, f *Field) *Error {
	more := trimSpace(in[start:])
	if HasControl(more) {
		return errFieldValue
	}
	if len(more) > 0 && f.Value.End > f.Value.Start {
		in[f.Value.End] = ' '
		f.Value.End++
	}
	f.Value.End += uint32(copy(in[f.Value.End:], more))
	return nil
}

// drop removes the fields of a name, so that whoever passes s on does not repeat them.
func (s *Section) drop(name string) {
	s.Fields = slices.DeleteFunc(s.Fields, func(f Field) bool { return EqualFold(f.Name.Of(s.Bytes), name) })
}

// frameResponse decides how the body of a complete head ends (RFC 9112 6.3).
func (m *Machine) frameResponse() *Error {
	h := &m.Head
	if h.Close {
		h.drop("")
	}
	var c controls
	err := c.gather(h)
	h.Close = h.Close || c.closes || (!h.HTTP11 && (!c.keepsAlive || c.codings > 0))
	switch {
	case m.NoBody || h.Status == 304:
		// Their fields tell of a body that is not sent.
		h.Close = h.Close || err != nil
	case !StatusAllowsBody(h.Status):
		// No field can give it a body, but its sender may think so.
		h.Close = h.Close || err != nil || c.length > 0 || c.codings > 0
	case m.Connect && h.Status/100 == 2:
		h.Length, h.Close = UntilClose, true
	case err != nil:
		return err
	case c.chunkedCount > 0 || (c.codings > 0 && h.HTTP11):
		h.Length = Chunked
		if c.hasLength {
			h.drop("Content-Length")
			h.Close = true
		}
		return c.checkChunked()
	default:
		if c.codings > 0 { // HTTP/1.0 has none
			h.drop("Transfer-Encoding")
		}
		h.Length = c.length
		if !c.hasLength {
			h.Length, h.Close = UntilClose, true
		}
	}
	return nil
}
