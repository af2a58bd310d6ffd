package http2

import (
	"bytes"
	"hash/maphash"
	"strings"
	"unsafe"

	"github.com/tinehttp/tine/internal/http1"
	frame "golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"
)

// An encoder turns HTTP/1.1 text that the server has composed into HPACK.
//
// A field enters the dynamic table when it comes for the second time. The table keeps its
// strings, so that takes an allocation, which is wasted on the likes of a request's ID.
type encoder struct {
	hpack  *hpack.Encoder
	block  bytes.Buffer
	line   []byte
	recent [64]recentLine
}

type recentLine struct {
	hash uint64
	line string // empty until it has come twice; its name is in lower case
}

var seed = maphash.MakeSeed()

func (e *encoder) init() { e.hpack = hpack.NewEncoder(&e.block) }

// encode leaves the first section of text in e.block, and returns the text after it.
func (e *encoder) encode(text []byte, isHead bool) (rest []byte) {
	const statusStart = len("HTTP/1.1 ")
	e.block.Reset()
	if isHead {
		var line [len(":status: 200")]byte
		e.add(append(append(line[:0], ":status: "...), text[statusStart:statusStart+3]...))
		text = text[bytes.IndexByte(text, '\n')+1:]
	}
	for {
		end := bytes.IndexByte(text, '\r')
		if end == 0 {
			return text[len(http1.CRLF):]
		}
		e.add(text[:end])
		text = text[end+len(http1.CRLF):]
	}
}

func (e *encoder) add(line []byte) {
	colon := 1 + bytes.IndexByte(line[1:], ':')
	e.line = append(e.line[:0], line...)
	for i, c := range e.line[:colon] {
		if c-'A' <= 'Z'-'A' {
			e.line[i] = c | 0x20
		}
	}
	// The encoder keeps no field that is marked sensitive, so that may borrow its bytes.
	text := unsafe.String(unsafe.SliceData(e.line), len(e.line))
	if name := text[:colon]; isConnectionSpecific(name) || name == "te" {
		return
	}
	text, kept := e.intern(text, text[:colon] == "set-cookie")
	_ = e.hpack.WriteField(hpack.HeaderField{Name: text[:colon], Value: strings.Trim(text[colon+1:], " \t"), Sensitive: !kept})
}

// intern returns a lasting copy of a line that has come before, or else the line itself.
func (e *encoder) intern(line string, secret bool) (_ string, kept bool) {
	if secret || len(line) > tableSize/4 {
		return line, false
	}
	// Either of two slots, so that two usual lines with one hash do not push each other out.
	hash := maphash.String(seed, line)
	first, second := &e.recent[hash%uint64(len(e.recent))], &e.recent[hash>>32%uint64(len(e.recent))]
	for _, slot := range [...]*recentLine{first, second} {
		if slot.hash == hash {
			if slot.line != line {
				slot.line = strings.Clone(line)
			}
			return slot.line, true
		}
	}
	if first.hash != 0 && (second.hash == 0 || first.line != "") {
		first = second
	}
	*first = recentLine{hash: hash}
	return line, false
}

// writeFields adds the first section of text to the output, and returns the text after it.
func (c *Conn) writeFields(id uint32, text []byte, isHead, endsStream bool) (rest []byte) {
	e := &c.encoder
	rest = e.encode(text, isHead)
	fragment := e.block.Next(maxFrameSize)
	_ = c.framer.WriteHeaders(frame.HeadersFrameParam{
		StreamID: id, BlockFragment: fragment, EndHeaders: e.block.Len() == 0, EndStream: endsStream && len(rest) == 0,
	})
	for e.block.Len() > 0 {
		fragment = e.block.Next(maxFrameSize)
		_ = c.framer.WriteContinuation(id, e.block.Len() == 0, fragment)
	}
	if e.line = keepIfSmall(e.line); e.block.Cap() > maxKeptText {
		e.block = bytes.Buffer{}
	}
	return rest
}
