package transport

import "encoding/binary"

// A recordCounter follows the bounds of TLS records. Asking TLS whether it holds more input
// costs an allocation, and it holds none once it has returned each record that it was given.
type recordCounter struct {
	header    [5]byte
	filled    uint8
	remaining int32 // of the body of the current record
	held      int32 // how many whole records TLS may have, at most
}

func (r *recordCounter) follow(in []byte) {
	for len(in) > 0 {
		if int(r.filled) < len(r.header) {
			n := copy(r.header[r.filled:], in)
			in = in[n:]
			r.filled += uint8(n)
			if int(r.filled) < len(r.header) {
				return
			}
			r.remaining = int32(binary.BigEndian.Uint16(r.header[3:]))
		}
		n := min(int(r.remaining), len(in))
		in = in[n:]
		r.remaining -= int32(n)
		if r.remaining == 0 {
			r.filled = 0
			r.held = min(r.held+1, 1<<30)
		}
	}
}
