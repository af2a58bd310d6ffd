// Package fields is what every version of HTTP shares: the head of a message as a list
// of fields, the table that stores them, and the rules of RFC 9110 for their text.
// It knows no wire format.
package fields

import "slices"

// Span locates text within the Bytes of a Section.
type Span struct{ Start, End uint32 }

// Of returns the text that s locates in b, with no spare capacity.
func (s Span) Of(b []byte) []byte { return b[s.Start:s.End:s.End] }

// SpanOf returns the span from start up to end.
func SpanOf(start, end int) Span { return Span{uint32(start), uint32(end)} }

// Field is one field line. Its name is a token; its value has no outer
// whitespace and no control character but tab.
type Field struct{ Name, Value Span }

// Section is a head or a trailer. Bytes points into the input, and Fields is
// overwritten by the next section of its kind.
type Section struct {
	Bytes  []byte
	Fields []Field
}

// Head is a start line and its fields, with what they say about the connection.
type Head struct {
	Section
	Method, Target Span // of a request
	PlainPath      Span // the path in Target, if decoding and resolving leave it as it is
	Authority      Span // of an absolute or CONNECT target, where it overrides Host
	Host           Span // the value of the Host field
	Status         int  // of a response
	Reason         Span
	Version        Span
	FieldsStart    int        // where the line after the start line begins
	Length         int64      // bytes of body, Chunked or UntilClose
	HTTP11         bool       // false for HTTP/1.0
	Close          bool       // no message may follow this one; the body of a response may yet set it
	Kind           MethodKind // of a request
	ExpectContinue bool       // the client waits for 100 Continue before its body
}

// A MethodKind is as much of a request's method as the response depends on.
type MethodKind uint8

// The kinds. Those up to OtherMethod get an ordinary response.
const (
	GetMethod MethodKind = iota
	OtherMethod
	HeadMethod
	ConnectMethod
)

// IsSafe reports whether the method is GET or HEAD, which change nothing (RFC 9110 9.2.1).
func (k MethodKind) IsSafe() bool { return k == GetMethod || k == HeadMethod }

// KindOf returns the kind of a method.
func KindOf(method []byte) MethodKind {
	switch string(method) {
	case "GET":
		return GetMethod
	case "HEAD":
		return HeadMethod
	case "CONNECT":
		return ConnectMethod
	}
	return OtherMethod
}

// Lengths of bodies whose size is not declared.
const (
	Chunked    = -1 // the body comes in chunks or frames, and may have a trailer
	UntilClose = -2 // the body ends when the connection does
)

// Clear empties h, and keeps its storage.
func (h *Head) Clear() {
	// One assignment of the whole would pass the pointers through a write barrier.
	h.Bytes = h.Bytes[:0]
	h.Fields = h.Fields[:0]
	h.Method = Span{}
	h.Target = Span{}
	h.PlainPath = Span{}
	h.Authority = Span{}
	h.Host = Span{}
	h.Reason = Span{}
	h.Version = Span{}
	h.Status = 0
	h.FieldsStart = 0
	h.Length = 0
	h.HTTP11 = false
	h.Close = false
	h.Kind = GetMethod
	h.ExpectContinue = false
}

// Drop removes the fields of a name, so that whoever passes s on does not repeat them.
func (s *Section) Drop(name string) {
	s.Fields = slices.DeleteFunc(s.Fields, func(f Field) bool { return EqualFold(f.Name.Of(s.Bytes), name) })
}
