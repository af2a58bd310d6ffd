package table

import "bytes"

// next returns the block after this one in its chain or free list. Lengths are
// known, so nothing marks an end.
//
// A link holds the distance from the following block. So zeroed memory is one long free
// list, and adjacent blocks have links of zero.
func (t *Table) next(block uint32) uint32 { return block + 1 + t.links[block] }

func (s *shard) setNext(block, next uint32) { s.set32(&s.table.links[block], next-block-1) }

// last returns the last of n blocks.
func (t *Table) last(first, n uint32) uint32 {
	for range n - 1 {
		first = t.next(first)
	}
	return first
}

func (t *Table) entry(block uint32) *entry { return at[entry](t.blocks, int(block)*blockSize) }

func blocksFor(keyLen, valueLen int) uint32 {
	return uint32((entrySize + keyLen + valueLen + blockSize - 1) / blockSize)
}

func (e *entry) blocks() uint32 { return blocksFor(int(e.keyLen), int(e.valueLen)) }

// cursor moves through the bytes of a chain.
type cursor struct {
	table  *Table
	block  uint32
	offset int
}

// keyOf returns a cursor at the start of an entry's key.
func (t *Table) keyOf(block uint32) cursor { return cursor{t, block, entrySize} }

// piece steps over as many of the next n bytes as lie together, and returns them.
func (c *cursor) piece(n int) []byte {
	t := c.table
	if c.offset == blockSize {
		c.block = t.next(c.block)
		c.offset = 0
	}
	start := int(c.block)*blockSize + c.offset
	for c.offset += n; c.offset > blockSize; c.offset -= blockSize {
		if t.links[c.block] != 0 {
			n -= c.offset - blockSize
			c.offset = blockSize
			break
		}
		c.block++
	}
	return t.blocks[start : start+n]
}

func (c *cursor) write(data []byte) {
	for len(data) > 0 {
		data = data[copy(c.piece(len(data)), data):]
	}
}

func (c *cursor) read(into []byte) {
	for len(into) > 0 {
		into = into[copy(into, c.piece(len(into))):]
	}
}

// match reports whether data comes next, and steps over it if so.
func (c *cursor) match(data []byte) bool {
	for len(data) > 0 {
		piece := c.piece(len(data))
		if !bytes.Equal(piece, data[:len(piece)]) {
			return false
		}
		data = data[len(piece):]
	}
	return true
}
