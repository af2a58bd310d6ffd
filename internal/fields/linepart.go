package fields

import (
	"slices"
)

// A LinePart is a part of the start line, as received or as set since.
type LinePart struct {
	Received Span
	Set      []byte
}

// Reset empties p.
func (p *LinePart) Reset() {
	p.Received = Span{}
	p.Set = p.Set[:0]
}

// Assign sets p to a copy of s.
func (p *LinePart) Assign(s string) {
	p.Received = Span{}
	p.Set = append(p.Set[:0], s...)
}

// CopyTo makes dst a copy of p.
func (p *LinePart) CopyTo(dst *LinePart) {
	dst.Received = p.Received
	dst.Set = append(dst.Set[:0], p.Set...)
}

// Get returns the borrowed text of p, or otherwise if p is empty. text is what was received.
func (p *LinePart) Get(text, otherwise []byte) []byte {
	switch {
	case p.Received.End > 0:
		return p.Received.Of(text)
	case len(p.Set) > 0:
		return slices.Clip(p.Set)
	}
	return otherwise
}

// IsEmpty reports whether p was neither received nor set.
func (p *LinePart) IsEmpty() bool { return p.Received.End == 0 && len(p.Set) == 0 }
