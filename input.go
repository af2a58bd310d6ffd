package tine

import "github.com/tinehttp/tine/internal/buffers"

// inputSize holds a browser's head with a 4 KiB body.
const inputSize = 8 << 10

// input holds the bytes that have been read and not yet parsed.
type input struct {
	buf   []byte // buf[start:] is unread
	start int
	usual []byte // what buf is, unless a large head has outgrown it
}

func (in *input) unread() []byte { return in.buf[in.start:] }
func (in *input) consume(n int)  { in.start += n }
func (in *input) commit(n int)   { in.buf = in.buf[:len(in.buf)+n] }

// space returns where the next read goes; it is empty if the buffer has to grow.
// It overwrites the bytes that were consumed.
func (in *input) space() []byte {
	if in.start == len(in.buf) {
		in.buf, in.start = in.buf[:0], 0
	} else if in.start > 0 {
		in.buf, in.start = in.buf[:copy(in.buf, in.unread())], 0
	}
	return in.buf[len(in.buf):cap(in.buf)]
}

func (in *input) grow() {
	larger := append(buffers.Get(2*cap(in.buf)), in.unread()...)
	in.clear()
	in.buf = larger
}

// clear drops the input and returns to the usual buffer.
func (in *input) clear() {
	if cap(in.buf) > inputSize {
		buffers.Put(in.buf)
	}
	in.buf, in.start = in.usual[:0], 0
}
