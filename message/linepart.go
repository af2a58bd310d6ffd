package message

import (
	"slices"

	"github.com/tinehttp/tine/internal/http1"
)

// A linePart is a part of the start line, as received or as set since.
type linePart struct {
	received http1.Span
	set      []byte
}

func (p *linePart) reset() {
	p.received = http1.Span{}
	p.set = p.set[:0]
}

func (p *linePart) assign(s string) {
	p.received = http1.Span{}
	assign(&p.set, s)
}

func (p *linePart) copyTo(dst *linePart) {
	dst.received = p.received
	assign(&dst.set, asString(p.set))
}

func (p *linePart) get(text, otherwise []byte) []byte {
	switch {
	case p.received.End > 0:
		return p.received.Of(text)
	case len(p.set) > 0:
		return slices.Clip(p.set)
	}
	return otherwise
}
