package fields

import "bytes"

// What lies between a name and its value, and after the value, in a line. A Section holds
// its fields in this form whatever the protocol, because handlers can ask for its Bytes.
const (
	Separator = ": "
	LineEnd   = "\r\n"
)

// maxKeptScratch is the largest buffer that a Builder keeps for the next section.
const maxKeptScratch = 8 << 10

// ErrMalformed is a section that HTTP/2 and HTTP/3 answer by resetting its stream.
var ErrMalformed = &Error{400, "malformed header fields"}

var (
	errPathTooLong  = &Error{414, "request target is too long"}
	errPathSpace    = &Error{400, "request target contains a space"}
	errValueControl = &Error{400, "header value contains a control character"}
)

// A Builder makes the head or the trailer of a request from a list of fields, as HTTP/2 and
// HTTP/3 deliver it. It applies the rules for pseudo-header fields, and refuses what
// HTTP/1.1 would refuse. Set the exported fields first. One Builder may serve many
// connections, one section at a time.
type Builder struct {
	Version   string // as the handler sees it, such as "HTTP/2.0"
	MaxSize   int    // of a section, counted as HTTP/1.1 would write it
	MaxFields int    // zero or less means no limit
	Local     bool   // the connection is a Unix socket

	section   *Section
	head      *Head  // nil for a trailer
	authority []byte // its value, until the pseudo-header fields have ended
	cookies   []byte // joined, until the section ends
	hosts     HostCache
	buildState
}

type buildState struct {
	stage     buildStage
	seen      uint8 // a bit for the class of each pseudo-header field
	hasScheme bool  // it is not empty
	tooLarge  bool
	fault     *Error
	controls  Controls
}

type buildStage uint8

const (
	inPseudoFields buildStage = iota
	inFields
	discarding // the outcome is settled
)

// BeginHead starts to build h, and reuses its storage.
func (b *Builder) BeginHead(h *Head) {
	text := h.Bytes[:0]
	h.Clear()
	h.Bytes = text
	h.HTTP11 = true
	b.section, b.head = &h.Section, h
	b.buildState = buildState{}
}

// BeginTrailer starts to build s, and reuses its storage.
func (b *Builder) BeginTrailer(s *Section) {
	s.Bytes, s.Fields = s.Bytes[:0], s.Fields[:0]
	b.section, b.head = s, nil
	b.buildState = buildState{stage: inFields}
}

// Add copies the next field. Its line is a name of nameSize bytes, Separator, a value and LineEnd.
func (b *Builder) Add(line []byte, nameSize int, class Class) {
	if class != classOrdinary || b.stage != inFields {
		b.addSpecial(line, nameSize, class)
		return
	}
	b.addLine(line, nameSize)
}

// addLine reports whether the field is within the limits.
func (b *Builder) addLine(line []byte, nameSize int) bool {
	s := b.section
	start := len(s.Bytes)
	end := start + len(line)
	if end+len(b.cookies) > b.MaxSize-len(LineEnd) {
		b.stopTooLarge(ErrHeadTooLarge)
		return false
	}
	if len(s.Fields) == b.MaxFields && b.MaxFields > 0 {
		b.stop(ErrTooManyFields)
		return false
	}
	s.Bytes = append(s.Bytes, line...)
	colon := start + nameSize
	s.Fields = append(s.Fields, Field{SpanOf(start, colon), SpanOf(colon+len(Separator), end-len(LineEnd))})
	return true
}

func (b *Builder) addSpecial(line []byte, nameSize int, class Class) {
	name := class & nameBits
	value := line[nameSize+len(Separator) : len(line)-len(LineEnd)]
	switch {
	case b.stage == discarding:
	case class&valueMalformed != 0 || name == classBadName:
		b.stop(ErrMalformed)
	case classMethod <= name && name <= classPath:
		b.addPseudo(name, value)
	default:
		b.addRegular(line, nameSize, class, value)
	}
}

func (b *Builder) addPseudo(name Class, value []byte) {
	if b.stage != inPseudoFields || b.has(name) {
		b.stop(ErrMalformed)
		return
	}
	b.seen |= 1 << name
	switch name {
	case classMethod:
		b.head.Method = b.addWord(value)
	case classPath:
		b.head.Target = b.addWord(value)
	case classScheme:
		b.hasScheme = len(value) > 0
	default:
		b.authority = append(b.authority[:0], TrimSpace(value)...)
	}
}

func (b *Builder) has(pseudo Class) bool { return b.seen&(1<<pseudo) != 0 }

// addWord adds a part of the start line. The parts are in the order of their arrival.
func (b *Builder) addWord(word []byte) Span {
	h := b.head
	start := len(h.Bytes)
	h.Bytes = append(h.Bytes, word...)
	h.Bytes = append(h.Bytes, ' ')
	return SpanOf(start, start+len(word))
}

// endPseudoFields completes the start line, and turns the authority into a Host field.
func (b *Builder) endPseudoFields() {
	h := b.head
	b.stage = inFields
	if !b.settleTarget() {
		b.stop(ErrMalformed)
		return
	}
	h.Version = SpanOf(len(h.Bytes), len(h.Bytes)+len(b.Version))
	h.Bytes = append(h.Bytes, b.Version...)
	h.Bytes = append(h.Bytes, LineEnd...)
	h.FieldsStart = len(h.Bytes)
	switch err := h.CheckMethodAndTarget(h.Bytes); {
	case err == ErrMethod:
		b.stop(ErrMalformed)
	case len(h.Bytes) > b.MaxSize:
		b.stopTooLarge(errPathTooLong)
	case err == ErrTargetByte && bytes.IndexByte(h.Target.Of(h.Bytes), ' ') >= 0:
		b.refuse(errPathSpace)
	default:
		b.refuse(err)
	}
	if b.stage == inFields && b.has(classAuthority) {
		b.addAuthority()
	}
}

// settleTarget reports whether the request has the pseudo-header fields that its method needs.
func (b *Builder) settleTarget() bool {
	h := b.head
	if string(h.Method.Of(h.Bytes)) == "CONNECT" {
		if !b.has(classAuthority) || len(b.authority) == 0 || b.has(classScheme) || b.has(classPath) {
			return false
		}
		h.Target = b.addWord(b.authority)
		return true
	}
	path := h.Target.Of(h.Bytes)
	return b.hasScheme && len(path) > 0 && (path[0] == '/' || string(path) == "*")
}

func (b *Builder) addAuthority() {
	host := b.authority
	// Over a Unix socket some gRPC clients give the socket's name, which is no host.
	if b.Local && bytes.ContainsAny(host, "/@") {
		host = asBytes("localhost")
	}
	b.head.Host = b.addField("host", host)
	b.controls.Hosts = 1
}

// addField adds a field that did not arrive as a line, and returns the span of its value.
func (b *Builder) addField(name string, value []byte) Span {
	s := b.section
	start := len(s.Bytes)
	s.Bytes = append(s.Bytes, name...)
	s.Bytes = append(s.Bytes, Separator...)
	span := SpanOf(len(s.Bytes), len(s.Bytes)+len(value))
	s.Bytes = append(s.Bytes, value...)
	s.Bytes = append(s.Bytes, LineEnd...)
	s.Fields = append(s.Fields, Field{SpanOf(start, start+len(name)), span})
	return span
}

func (b *Builder) addRegular(line []byte, nameSize int, class Class, value []byte) {
	if b.stage == inPseudoFields {
		b.endPseudoFields()
		if b.stage == discarding {
			return
		}
	}
	if class&valueControl != 0 {
		b.refuse(errValueControl)
	}
	name := class & nameBits
	switch {
	case b.head == nil:
		name = classOrdinary
	case name == classCookie:
		b.addCookie(value)
		return
	case name == classHost && b.has(classAuthority):
		if !EqualFold(TrimSpace(value), asString(b.authority)) {
			b.stop(ErrMalformed)
		}
		return
	}
	if !b.addLine(line, nameSize) {
		return
	}
	span := &b.section.Fields[len(b.section.Fields)-1].Value
	if class&valuePadded != 0 {
		span.Start = span.End - uint32(len(SkipSpace(value)))
		value = TrimSpace(value)
		span.End = span.Start + uint32(len(value))
	}
	switch name {
	case classHost:
		b.head.Host = *span
		b.controls.Hosts++
	case classLength:
		b.refuse(b.controls.AddLength(value))
	case classExpect:
		b.controls.AddExpectations(value)
	default:
	}
}

// addCookie joins the cookies of a head into one field (RFC 9113 8.2.3).
func (b *Builder) addCookie(value []byte) {
	if len(b.section.Bytes)+len(b.cookies)+len(value) > b.MaxSize {
		b.stopTooLarge(ErrHeadTooLarge)
		return
	}
	if len(b.cookies) > 0 {
		b.cookies = append(b.cookies, "; "...)
	}
	b.cookies = append(b.cookies, value...)
}

// refuse keeps the first fault. The rest of the section may yet prove to be malformed.
func (b *Builder) refuse(fault *Error) {
	if fault != nil && b.fault == nil {
		b.fault = fault
	}
}

// stop ignores the rest of the section.
func (b *Builder) stop(fault *Error) {
	b.stage = discarding
	if b.fault == nil || fault == ErrMalformed {
		b.fault = fault
	}
}

func (b *Builder) stopTooLarge(fault *Error) {
	b.tooLarge = true
	b.stop(fault)
}

// TooLarge reports whether the last section was over MaxSize.
func (b *Builder) TooLarge() bool { return b.tooLarge }

// EndHead completes the head. hasBody says whether its stream is still open. After a fault
// other than ErrMalformed, the head has its Method and nothing else to rely on.
func (b *Builder) EndHead(hasBody bool) *Error {
	h := b.head
	if b.stage == inPseudoFields {
		b.endPseudoFields()
	}
	if len(b.cookies) > 0 {
		if b.stage == inFields {
			b.addField("cookie", TrimSpace(b.cookies))
		}
		b.cookies = keepIfSmall(b.cookies)
	}
	if cap(b.authority) > maxKeptScratch {
		b.authority = nil
	}
	if fault := b.end(); fault != nil {
		return fault
	}
	h.Length = b.controls.Length
	switch {
	case !hasBody && h.Length > 0:
		return ErrMalformed
	case hasBody && !b.controls.HasLength:
		h.Length = Chunked
	}
	return b.controls.CheckRequest(h, &b.hosts)
}

// EndTrailer completes the trailer.
func (b *Builder) EndTrailer() *Error { return b.end() }

func (b *Builder) end() *Error {
	s := b.section
	s.Bytes = append(s.Bytes, LineEnd...)
	switch {
	case len(s.Bytes) > b.MaxSize:
		b.stopTooLarge(ErrHeadTooLarge)
	case len(s.Fields) > b.MaxFields && b.MaxFields > 0:
		b.stop(ErrTooManyFields)
	}
	return b.fault
}

func keepIfSmall(scratch []byte) []byte {
	if cap(scratch) > maxKeptScratch {
		return nil
	}
	return scratch[:0]
}
