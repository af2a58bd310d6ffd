package message

import (
	"slices"

	"github.com/tinehttp/tine/internal/http1"
)

const (
	minTableText  = 256
	maxKeptFields = 2048
)

// A table is a list of names and values within one arena. It holds no pointer
// for each entry, so that loading it takes two copies and the collector skips it.
type table struct {
	_      noCopy
	text   []byte
	fields []http1.Field
	// received is the length of the text that came from the peer. No value in
	// it is overwritten or moved, so that spans outside fields can locate it too.
	received uint32
	// lines counts the entries for as long as text is exactly those, each written as
	// a field line, and is -1 from then on. It catches removals by not matching.
	lines int32
	// names has the nameBit of each of those lines.
	names uint64
	// sorted says that the entries may not be in the order of their text.
	sorted bool
}

// nameBit is the same for every spelling of a name, and tells most names apart.
func nameBit(name string) uint64 {
	if name == "" {
		return 1
	}
	return 1 << ((uint(len(name))*5 + uint(name[0]|0x20)) % 64)
}

// lacks reports whether it is known at a glance that no name has one of these bits.
// The table then consists of lines.
func (t *table) lacks(bits uint64) bool { return t.names&bits == 0 && t.isLines() }

// isLines reports whether text can be sent as it is.
func (t *table) isLines() bool { return int(t.lines) == len(t.fields) }

func (t *table) reset() {
	empty(&t.text)
	if cap(t.fields) > maxKeptFields {
		t.fields = nil
	}
	t.fields, t.received, t.lines, t.names, t.sorted = t.fields[:0], 0, 0, 0, false
}

func (t *table) load(text []byte, fields []http1.Field) {
	assign(&t.text, asString(text))
	t.fields = t.fields[:0]
	t.fields = append(t.fields, fields...)
	t.received, t.lines = uint32(len(text)), -1
}

func (t *table) copyTo(dst *table) {
	received := t.received
	dst.load(t.text, t.fields)
	dst.received, dst.sorted = received, t.sorted
}

func (t *table) name(i int) []byte  { return t.fields[i].Name.Of(t.text) }
func (t *table) value(i int) []byte { return t.fields[i].Value.Of(t.text) }

// each yields the entries, and reports whether it reached the end. yield may remove entries.
func (t *table) each(yield func(name, value []byte) bool) bool {
	for i := 0; i < len(t.fields); {
		count, start := len(t.fields), t.fields[i].Name.Start
		if !yield(t.name(i), t.value(i)) {
			return false
		}
		i++
		if removed := count - len(t.fields); removed > 0 {
			i = t.resume(i-removed, i, start)
		}
	}
	return true
}

// resume returns where a loop goes on after removals: at an index from low to high, and
// after the entry whose name began at start. If the entries are not in the order of
// their text it cannot tell, and would rather repeat one than skip one.
func (t *table) resume(low, high int, start uint32) int {
	i := max(low, 0)
	for !t.sorted && i < min(high, len(t.fields)) && t.fields[i].Name.Start <= start {
		i++
	}
	return i
}

// A match says how names are compared.
type match bool

const (
	exactly match = false
	anyCase match = true
)

// index returns the first entry with the given name at or after from, or -1.
func (t *table) index(name string, from int, m match) int {
	if t.lacks(nameBit(name)) {
		return -1
	}
	return t.search(name, from, m)
}

func (t *table) search(name string, from int, m match) int {
	for i := from; i < len(t.fields); i++ {
		if span := t.fields[i].Name; int(span.End-span.Start) == len(name) {
			if stored := span.Of(t.text); string(stored) == name || (m == anyCase && http1.EqualFold(stored, name)) {
				return i
			}
		}
	}
	return -1
}

// find returns the first value of a name, or nil.
func (t *table) find(name string, m match) []byte {
	if i := t.index(name, 0, m); i >= 0 {
		return t.value(i)
	}
	return nil
}

func (t *table) appendValues(dst [][]byte, name string, m match) [][]byte {
	for i := t.index(name, 0, m); i >= 0; i = t.index(name, i+1, m) {
		dst = append(dst, t.value(i))
	}
	return dst
}

// add appends an entry and returns its index.
func (t *table) add(name, value string) int {
	size := len(name) + len(": ") + len(value) + len(http1.CRLF)
	t.reserve(size)
	if t.isLines() {
		t.lines++
	} else {
		t.lines = -1
	}
	t.names |= nameBit(name)
	start := len(t.text)
	colon, end := start+len(name), start+size-len(http1.CRLF)
	t.text = t.text[:start+size]
	text := t.text
	copy(text[start:], name)
	copy(text[colon+2:], value)
	text[colon], text[colon+1], text[end], text[end+1] = ':', ' ', '\r', '\n'
	t.fields = append(t.fields, http1.Field{
		Name:  http1.Span{Start: uint32(start), End: uint32(colon)},
		Value: http1.Span{Start: uint32(colon + 2), End: uint32(end)},
	})
	return len(t.fields) - 1
}

// remove deletes the entries with the given name at or after from.
func (t *table) remove(name string, from int, m match) {
	gap := t.index(name, from, m)
	if gap < 0 {
		return
	}
	kept := t.fields[:gap]
	for gap >= 0 {
		start := gap + 1
		if gap = t.index(name, start, m); gap >= 0 {
			kept = append(kept, t.fields[start:gap]...)
		} else {
			kept = append(kept, t.fields[start:]...)
		}
	}
	t.fields = kept
}

// set leaves one entry with the given name, and returns its index.
func (t *table) set(name, value string, m match) (i int, added bool) {
	if i = t.index(name, 0, m); i < 0 {
		return t.add(name, value), true
	}
	t.remove(name, i+1, m)
	t.overwrite(i, value)
	return i, false
}

// overwrite changes a value, in place if it fits.
func (t *table) overwrite(i int, value string) {
	t.lines = -1
	span := &t.fields[i].Value
	if old := span.Of(t.text); len(old) > 0 && len(value) <= len(old) && span.Start >= t.received {
		span.End = span.Start + uint32(copy(old, value))
		return
	}
	t.replace(i, value)
}

// replace changes a value and leaves the bytes of the old one to whoever holds them.
func (t *table) replace(i int, value string) {
	t.reserve(len(value))
	t.fields[i].Value, t.lines = t.store(value), -1
}

// store copies s to room that has been reserved.
func (t *table) store(s string) http1.Span {
	start := len(t.text)
	t.text = t.text[:start+len(s)]
	copy(t.text[start:], s)
	return http1.Span{Start: uint32(start), End: uint32(len(t.text))}
}

func (t *table) reserve(n int) {
	if n > cap(t.text)-len(t.text) {
		t.move(n)
	}
}

// move copies what is still in use to a new arena with room for n more bytes.
// That bounds the waste, and slices of the old arena stay as they are.
func (t *table) move(n int) {
	if len(t.text) > 0 {
		t.lines = -1
	}
	used := 0
	t.eachLocalSpan(func(s *http1.Span) { used += int(s.End - s.Start) })
	old, room := t.text, max(2*(used+n), minTableText, int(t.received)/2)
	t.text = slices.Grow(old[:t.received:t.received], room)
	t.eachLocalSpan(func(s *http1.Span) { *s = t.store(asString(s.Of(old))) })
}

func (t *table) eachLocalSpan(visit func(*http1.Span)) {
	for i := range t.fields {
		field := &t.fields[i]
		if field.Name.End > t.received {
			visit(&field.Name)
		}
		if field.Value.End > t.received {
			visit(&field.Value)
		}
	}
}
