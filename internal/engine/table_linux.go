package engine

import (
	"iter"
	"math"
)

// A tag names a connection in epoll events. A descriptor could not: its number
// may belong to another connection by the time a late event is read.
type tag struct{ slot, generation uint32 }

var (
	wakeTag     = tag{slot: math.MaxUint32}
	listenerTag = tag{slot: math.MaxUint32 - 1}
)

// A table finds the connections of a loop by tag.
type table struct {
	slots      []*Conn
	free       []uint32
	generation uint32
}

func (t *table) add(c *Conn) tag {
	slot := uint32(len(t.slots))
	if last := len(t.free) - 1; last >= 0 {
		slot, t.free = t.free[last], t.free[:last]
		t.slots[slot] = c
	} else {
		t.slots = append(t.slots, c)
	}
	t.generation++
	return tag{slot, t.generation}
}

func (t *table) remove(id tag) {
	t.slots[id.slot] = nil
	t.free = append(t.free, id.slot)
}

// find returns nil if the connection is gone.
func (t *table) find(id tag) *Conn {
	if id.slot < uint32(len(t.slots)) {
		if c := t.slots[id.slot]; c != nil && c.tag == id {
			return c
		}
	}
	return nil
}

func (t *table) len() int { return len(t.slots) - len(t.free) }

func (t *table) all() iter.Seq[*Conn] {
	return func(yield func(*Conn) bool) {
		for _, c := range t.slots {
			if c != nil && !yield(c) {
				return
			}
		}
	}
}
