package websocket

import (
	"encoding/binary"
	"unicode/utf8"
)

// Of a frame (RFC 6455 5.2).
const (
	finalBit   = 0x80
	opcodeBits = 0x0f
	opClose    = 8
	opPong     = 10
	maskedBit  = 0x80
	length16   = 126
	length64   = 127
	maskSize   = 4
	statusSize = 2
)

// A frameWatcher tracks the frame boundaries of one direction, which the library does not
// expose. It also checks that the reason in a client's close is UTF-8. The library would
// repair it, but the protocol says to fail the connection.
type frameWatcher struct {
	frame []byte // the current header, with the payload if it is that of a close
	skip  uint64 // what is left of any other payload

	fragmented bool // the latest data frame is not its message's last
	wasIdle    bool // idle was true at some point in the latest check
	sawClose   bool
}

func (w *frameWatcher) betweenFrames() bool { return len(w.frame) == 0 && w.skip == 0 }

// idle reports whether no frame or message is under way.
func (w *frameWatcher) idle() bool { return w.betweenFrames() && !w.fragmented }

// check returns len(p), or else the index of the last byte of a faulty close.
func (w *frameWatcher) check(p []byte) int {
	w.wasIdle = false
	for i := 0; i < len(p); w.wasIdle = w.wasIdle || w.idle() {
		if w.skip > 0 {
			n := min(w.skip, uint64(len(p)-i))
			w.skip -= n
			i += int(n)
			continue
		}
		w.frame = append(w.frame, p[i])
		if !w.advance() {
			return i
		}
		i++
	}
	return len(p)
}

// advance handles the byte that was just added to frame. It reports false for an invalid
// close.
func (w *frameWatcher) advance() bool {
	f := w.frame
	if len(f) < 2 {
		return true
	}
	masked := f[1]&maskedBit != 0
	length := int(f[1] &^ maskedBit)
	header := 2
	if masked {
		header += maskSize
	}
	switch {
	case length == length16:
		if len(f) == header+2 {
			w.endHeader(uint64(binary.BigEndian.Uint16(f[2:])))
		}
	case length == length64:
		if len(f) == header+8 {
			w.endHeader(binary.BigEndian.Uint64(f[2:]))
		}
	case f[0]&opcodeBits != opClose || !masked:
		if len(f) == header {
			w.endHeader(uint64(length))
		}
	case len(f) == header+length:
		mask := f[2:header]
		payload := f[header:]
		for i := range payload {
			payload[i] ^= mask[i%maskSize]
		}
		w.endHeader(0)
		return utf8.Valid(payload[min(statusSize, length):])
	}
	return true
}

// endHeader records the complete header in frame, and skips the rest of the payload.
func (w *frameWatcher) endHeader(rest uint64) {
	if opcode := w.frame[0] & opcodeBits; opcode < opClose {
		w.fragmented = w.frame[0]&finalBit == 0
	} else if opcode == opClose {
		w.sawClose = true
	}
	w.frame = w.frame[:0]
	w.skip = rest
}
