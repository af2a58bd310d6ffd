// Package http1 is the HTTP/1.0 and HTTP/1.1 wire format of RFC 9112: bytes in,
// events out, and functions that append encoded parts. It touches no socket,
// clock or goroutine.
package http1

import "github.com/tinehttp/tine/internal/fields"

// Event is what a call to [Machine.Next] found.
type Event uint8

// A message is one GotHead, any number of GotBody, and one GotEnd.
const (
	NeedMore Event = iota // the input holds no further event
	GotHead               // Machine.Head is complete
	GotBody               // Machine.Data is the next piece of the body
	GotEnd                // the message is over; Machine.Trailer is complete
)

// DefaultMaxHeadSize is the limit that a zero Machine.MaxHeadSize stands for.
const DefaultMaxHeadSize = 64 << 10

type state uint8

const (
	inStartLine state = iota
	inFields
	inBody
	inBodyUntilClose
	inChunkSize
	inChunkData
	inChunkEnd
	inTrailer
	failed
)

// Machine reads the messages that one side of a connection sends. The zero
// value reads requests.
type Machine struct {
	// MaxHeadSize limits a head, and a trailer. Zero means DefaultMaxHeadSize.
	MaxHeadSize int
	// MaxFields limits the number of fields in a head, and in a trailer. Zero or less
	// means no limit.
	MaxFields int
	// Responses makes the machine read responses, which it takes less strictly.
	Responses bool
	// NoBody says that the next response answers a HEAD request.
	NoBody bool
	// Connect says that it answers a CONNECT request, so that a tunnel follows a 2xx.
	Connect bool
	// Lax is for requests that no proxy can have passed on. One may lack Host, or have it in
	// UTF-8. One with both framings is read by its chunks and ends the connection, as RFC 9112
	// 6.1 allows.
	Lax bool
	// AnyHost leaves it to the caller to check the syntax of Host and of a target's authority.
	// An authority that is malformed is not in Head.Authority.
	AnyHost bool

	// Results of Next, valid while the input that they came from is.
	Head    fields.Head
	Data    []byte
	Trailer fields.Section

	state     state
	lineStart int   // offset in the unconsumed input of the line being read
	searched  int   // how far that line is known to hold no LF
	bareLF    bool  // the lines of this section end in LF alone
	remaining int64 // of the body or the chunk
	padding   int64 // what chunk lines carried beyond their sizes, less the data
	scan      scan
	err       *fields.Error
}

// Reset makes m ready for another connection. It keeps its settings and storage.
func (m *Machine) Reset() {
	m.Head.Bytes = nil
	m.Data = nil
	m.Trailer.Bytes = nil
	m.err = nil
	m.enter(inStartLine)
}

// steps runs the machine until it has an event, fails or needs more input.
func (m *Machine) steps(in []byte) (Event, int, error) {
	consumed := 0
	for m.state != failed {
		before := m.state
		event, n, err := m.step(in[consumed:])
		consumed += n
		if err != nil {
			m.state = failed
			m.err = err
		} else if event != NeedMore || (n == 0 && m.state == before) {
			return event, consumed, nil
		}
	}
	return NeedMore, consumed, m.err
}

func (m *Machine) step(in []byte) (Event, int, *fields.Error) {
	switch m.state {
	case inStartLine:
		return m.startLine(in)
	case inFields:
		return m.headFields(in)
	case inBody:
		if m.remaining == 0 {
			m.Trailer = fields.Section{Fields: m.Trailer.Fields[:0]}
			m.enter(inStartLine)
			return GotEnd, 0, nil
		}
		return m.data(in)
	case inBodyUntilClose:
		m.remaining = int64(len(in))
		return m.data(in)
	case inChunkSize:
		return m.chunkSize(in)
	case inChunkData:
		if m.remaining == 0 {
			m.enter(inChunkEnd)
			return NeedMore, 0, nil
		}
		return m.data(in)
	case inChunkEnd:
		return m.chunkEnd(in)
	default:
		return m.trailer(in)
	}
}

func (m *Machine) enter(s state) {
	m.state = s
	m.lineStart = 0
	m.searched = 0
}

func (m *Machine) data(in []byte) (Event, int, *fields.Error) {
	n := int(min(int64(len(in)), m.remaining))
	if n == 0 {
		return NeedMore, 0, nil
	}
	m.Data = in[:n:n]
	m.remaining -= int64(n)
	return GotBody, n, nil
}

// EndEmptyMessage stands for the call of Next that would return GotEnd after a
// head whose Length is zero.
func (m *Machine) EndEmptyMessage() { m.enter(inStartLine) }

// Remaining returns how many of the next bytes are sure to be body data, so
// that the caller may read them straight to where they belong.
func (m *Machine) Remaining() int64 {
	if m.state == inBody || m.state == inChunkData {
		return m.remaining
	}
	return 0
}

// EndOfInput says that nothing follows the rest that Next left unconsumed. It
// returns ErrIncomplete if that cuts a message short.
func (m *Machine) EndOfInput(rest []byte) error {
	if m.state == inBodyUntilClose || (m.state == inStartLine && len(rest) == 0) {
		return nil
	}
	return fields.ErrIncomplete
}

func (m *Machine) maxHeadSize() int {
	if m.MaxHeadSize <= 0 {
		return DefaultMaxHeadSize
	}
	return min(m.MaxHeadSize, 1<<30) // a Span must be able to hold it
}
