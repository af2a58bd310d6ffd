package http2

import (
	"golang.org/x/net/http2/hpack"

	"github.com/tinehttp/tine/internal/fields"
)

// The first bits of a field's representation (RFC 7541 6), and of a string.
const (
	indexedField    = 0x80
	indexingLiteral = 0x40
	sizeUpdate      = 0x20
	secretLiteral   = 0x10 // no intermediary may index it either
	plainLiteral    = 0x00
	huffmanString   = 0x80
)

// maxKeptLine is the largest buffer that a Scratch keeps.
const maxKeptLine = 8 << 10

// A Scratch is where a Decoder puts a literal field together. One may serve many
// connections, one call at a time. The zero value is ready for use.
type Scratch struct{ line lineWriter }

type lineWriter []byte

func (w *lineWriter) Write(p []byte) (int, error) {
	*w = append(*w, p...)
	return len(p), nil
}

// A Decoder reads the blocks of fields that one peer sends. Call Init first.
type Decoder struct{ table dynamicTable }

// Init readies d for a new connection.
func (d *Decoder) Init() { d.table.maxSize = maxTableSize }

// Decode adds the fields of a whole block to b. It keeps no reference to block.
func (d *Decoder) Decode(block []byte, b *fields.Builder, scratch *Scratch) *ConnError {
	for len(block) > 0 && block[0]&(indexedField|indexingLiteral|sizeUpdate) == sizeUpdate {
		size, rest := readInteger(block, 5)
		if size < 0 || size > maxTableSize {
			return errCompression
		}
		d.table.resize(size)
		block = rest
	}
	for i := d.decodeShort(block, 0, b); i < len(block); i = d.decodeShort(block, i, b) {
		rest, ok := d.decodeLong(block[i:], b, scratch)
		if !ok {
			return errCompression
		}
		i = len(block) - len(rest)
	}
	return nil
}

// decodeShort adds the fields from block[i] on while they are valid indexes of one byte, and
// returns where it has stopped.
func (d *Decoder) decodeShort(block []byte, i int, b *fields.Builder) int {
	for ; uint(i) < uint(len(block)); i++ {
		var e *entry
		var text []byte
		switch index := int(block[i]) - indexedField; {
		case 0 < index && index < firstDynamicIndex:
			e = &staticEntries[index]
			text = staticText
		case index < 0x7f && d.table.has(index-firstDynamicIndex):
			e = d.table.at(index - firstDynamicIndex)
			text = d.table.text
		default:
			return i
		}
		if !e.class.IsPseudo() {
			b.Add(e.line(text), int(e.nameSize), e.class)
			continue
		}
		start := int(e.start) + int(e.nameSize) + len(fields.Separator)
		size := int(e.end) - len(fields.LineEnd) - start
		end := start + fields.ShortText
		if end > cap(text) || !b.AddShortPseudo(e.class, (*[fields.ShortText]byte)(text[start:end]), size) {
			d.addPseudo(int(block[i])-indexedField, b)
		}
	}
	return i
}

// addPseudo looks the field up again, so that its caller need not save it across a call.
func (d *Decoder) addPseudo(index int, b *fields.Builder) {
	text, e := d.lookUp(index)
	b.AddPseudo(e.class, text[int(e.start+e.nameSize)+len(fields.Separator):int(e.end)-len(fields.LineEnd)])
}

// lookUp returns an entry and the text of its table. The entry is nil if there is no such index.
func (d *Decoder) lookUp(index int) ([]byte, *entry) {
	if uint(index-1) < uint(firstDynamicIndex-1) {
		return staticText, &staticEntries[index]
	}
	return d.table.text, d.table.newest(index - firstDynamicIndex)
}

func (d *Decoder) decodeLong(block []byte, b *fields.Builder, scratch *Scratch) (rest []byte, ok bool) {
	if block[0]&indexedField == 0 {
		return d.decodeLiteral(block, b, scratch)
	}
	index, rest := readInteger(block, 7)
	text, e := d.lookUp(index)
	if e == nil {
		return nil, false
	}
	b.Add(e.line(text), int(e.nameSize), e.class)
	return rest, true
}

func (d *Decoder) decodeLiteral(block []byte, b *fields.Builder, scratch *Scratch) (rest []byte, ok bool) {
	indexes := block[0]&indexingLiteral != 0
	var index int
	switch {
	case indexes:
		index, block = readInteger(block, 6)
	case block[0]&sizeUpdate != 0: // it may only begin a block
		return nil, false
	default:
		index, block = readInteger(block, 4)
	}

	line := &scratch.line
	*line = (*line)[:0]
	var class fields.Class
	if index == 0 {
		block, ok = readString(block, line)
		class = fields.ClassOfName(*line)
	} else if text, e := d.lookUp(index); e != nil {
		*line = append(*line, text[e.start:e.start+e.nameSize]...)
		class = e.class
		ok = true
	}
	if !ok {
		return nil, false
	}
	nameSize := len(*line)
	*line = append(*line, fields.Separator...)
	block, ok = readString(block, line)
	if ok {
		value := (*line)[nameSize+len(fields.Separator):]
		class = class.WithValue(value)
		*line = append(*line, fields.LineEnd...)
		if class.IsPseudo() {
			b.AddPseudo(class, value)
		} else {
			b.Add(*line, nameSize, class)
		}
		if indexes {
			d.table.insert(*line, nameSize, class)
		}
	}
	if cap(*line) > maxKeptLine {
		*line = nil
	}
	return block, ok
}

// readInteger reads an integer that starts in the low bits of in[0] (RFC 7541 5.1). It
// returns -1 if that is cut off, or takes more bytes than any valid one needs.
func readInteger(in []byte, bits uint) (n int, rest []byte) {
	mask := 1<<bits - 1
	n = int(in[0]) & mask
	if n < mask {
		return n, in[1:]
	}
	for i := 1; i < min(len(in), 5); i++ {
		n += int(in[i]&0x7f) << (7 * (i - 1))
		if in[i]&0x80 == 0 {
			return n, in[i+1:]
		}
	}
	return -1, nil
}

// readString appends a string (RFC 7541 5.2) to line.
func readString(in []byte, line *lineWriter) (rest []byte, ok bool) {
	if len(in) == 0 {
		return nil, false
	}
	size, rest := readInteger(in, 7)
	if size < 0 || size > len(rest) {
		return nil, false
	}
	if in[0]&huffmanString == 0 {
		*line = append(*line, rest[:size]...)
		return rest[size:], true
	}
	_, err := hpack.HuffmanDecode(line, rest[:size])
	return rest[size:], err == nil
}
