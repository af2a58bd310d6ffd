package tine

import "encoding/binary"

// records follows the bounds of TLS records. Asking TLS whether it holds more input costs
// an allocation, and it holds none once it has returned each record that it was given.
type records struct {
	header [5]byte
	filled uint8
	owed   int32 // of the body of the current record
	held   int32 // how many whole ones TLS may have, at most
}

func (r *records) follow(in []byte) {
	for len(in) > 0 {
		if int(r.filled) < len(r.header) {
			n := copy(r.header[r.filled:], in)
			if in, r.filled = in[n:], r.filled+uint8(n); int(r.filled) < len(r.header) {
				return
			}
			r.owed = int32(binary.BigEndian.Uint16(r.header[3:]))
		}
		n := min(int(r.owed), len(in))
		if in, r.owed = in[n:], r.owed-int32(n); r.owed == 0 {
			r.filled, r.held = 0, min(r.held+1, 1<<30)
		}
	}
}
