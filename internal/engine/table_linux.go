package engine

import (
	"iter"
	"math"
)

// A tag names a connection in epoll events. A descriptor could not: its number may belong
// to another connection by the time a late event is read.
type tag struct{ slot, generation uint32 }

var (
	wakeTag     = tag{slot: math.MaxUint32}
	listenerTag = tag{slot: math.MaxUint32 - 1}
)

// pageSlots is the fewest for which the allocator adds no header, and so wastes nothing.
const pageSlots = 4096

// A table finds the connections of a loop by tag. It grows by pages, which leaves no garbage.
type table struct {
	pages      []*[pageSlots]*Conn
	slots      uint32 // how many have ever been used
	free       []uint32
	generation uint32
}

func (t *table) at(slot uint32) **Conn { return &t.pages[slot/pageSlots][slot%pageSlots] }

func (t *table) add(c *Conn) tag {
	slot := t.takeSlot()
	*t.at(slot) = c
	t.generation++
	return tag{slot, t.generation}
}

func (t *table) takeSlot() uint32 {
	if last := len(t.free) - 1; last >= 0 {
		slot := t.free[last]
		t.free = t.free[:last]
		return slot
	}
	if t.slots%pageSlots == 0 {
		t.pages = append(t.pages, new([pageSlots]*Conn))
	}
	t.slots++
	return t.slots - 1
}

func (t *table) remove(id tag) {
	*t.at(id.slot) = nil
	t.free = append(t.free, id.slot)
}

// find returns nil if the connection is gone.
func (t *table) find(id tag) *Conn {
	if int(id.slot/pageSlots) < len(t.pages) {
		if c := *t.at(id.slot); c != nil && c.tag == id {
			return c
		}
	}
	return nil
}

func (t *table) len() int { return int(t.slots) - len(t.free) }

func (t *table) all() iter.Seq[*Conn] {
	return func(yield func(*Conn) bool) {
		for slot := range t.slots {
			if c := *t.at(slot); c != nil && !yield(c) {
				return
			}
		}
	}
}
