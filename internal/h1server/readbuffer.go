package h1server

import "github.com/tinehttp/tine/internal/buffers"

// inputSize holds a browser's head with a 4 KiB body.
const inputSize = 8 << 10

// A readBuffer holds the bytes that have been read and not yet parsed.
type readBuffer struct {
	buf   []byte // buf[start:] is unread
	start int
	usual []byte // what buf is, unless a large head has outgrown it
}

func (in *readBuffer) init() {
	in.usual = make([]byte, 0, inputSize)
	in.clear()
}

func (in *readBuffer) unread() []byte { return in.buf[in.start:] }
func (in *readBuffer) isEmpty() bool  { return in.start == len(in.buf) }
func (in *readBuffer) consume(n int)  { in.start += n }
func (in *readBuffer) commit(n int)   { in.buf = in.buf[:len(in.buf)+n] }

// all returns the whole buffer for a read, when nothing is unread. fill follows that read.
func (in *readBuffer) all() []byte { return in.buf[:cap(in.buf)] }

func (in *readBuffer) fill(n int) {
	in.buf = in.buf[:n]
	in.start = 0
}

// space returns where the next read goes; it is empty if the buffer has to grow.
// It overwrites the bytes that were consumed.
func (in *readBuffer) space() []byte {
	left := len(in.buf) - in.start
	if left > 0 && in.start > 0 {
		copy(in.buf, in.unread())
	}
	in.buf = in.buf[:left]
	in.start = 0
	return in.buf[left:cap(in.buf)]
}

func (in *readBuffer) grow() {
	larger := append(buffers.Get(2*cap(in.buf)), in.unread()...)
	in.clear()
	in.buf = larger
}

// clear drops the input and returns to the usual buffer.
func (in *readBuffer) clear() {
	if cap(in.buf) > inputSize {
		buffers.Put(in.buf)
	}
	in.buf = in.usual[:0]
	in.start = 0
}
