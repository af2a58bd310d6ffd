package websocket

import (
	"encoding/binary"
	"errors"
	"unicode/utf8"
)

// ErrInvalidText means that a text message, or the reason in the client's close,
// was not UTF-8. The connection has been closed with status 1007 (RFC 6455 8.1).
var ErrInvalidText = errors.New("websocket: text is not UTF-8")

// A textChecker validates UTF-8 that arrives in pieces.
type textChecker struct {
	partial [utf8.UTFMax]byte // the start of a character that the last piece cut
	held    int
}

// check reports whether the text can still be valid, or is if p is the last piece.
func (c *textChecker) check(p []byte, last bool) bool {
	for ; c.held > 0 && len(p) > 0; p = p[1:] {
		c.partial[c.held] = p[0]
		if c.held++; utf8.FullRune(c.partial[:c.held]) {
			if !utf8.Valid(c.partial[:c.held]) {
				return false
			}
			c.held = 0
		}
	}
	for i := max(len(p)-utf8.UTFMax+1, 0); i < len(p); i++ {
		if !utf8.FullRune(p[i:]) {
			c.held, p = copy(c.partial[:], p[i:]), p[:i]
		}
	}
	return utf8.Valid(p) && (!last || c.held == 0)
}

// Of a frame (RFC 6455 5.2).
const (
	opcodeBits = 0x0f
	opClose    = 8
	maskedBit  = 0x80
	length16   = 126
	length64   = 127
	maskSize   = 4
	statusSize = 2
)

// A closeChecker follows the client's frames to see the reason in its close, which
// the library would repair where the protocol has the connection fail.
type closeChecker struct {
	frame []byte // the current header, with the payload if it is that of a close
	skip  uint64 // what is left of any other payload
}

// check returns len(p), or else the index of the last byte of a faulty close.
func (c *closeChecker) check(p []byte) int {
	for i := 0; i < len(p); {
		if c.skip > 0 {
			n := min(c.skip, uint64(len(p)-i))
			c.skip, i = c.skip-n, i+int(n)
			continue
		}
		if c.frame = append(c.frame, p[i]); !c.advance() {
			return i
		}
		i++
	}
	return len(p)
}

// advance takes note of another byte in frame, and reports whether all is well.
func (c *closeChecker) advance() bool {
	f := c.frame
	if len(f) < 2 {
		return true
	}
	masked, length, header := f[1]&maskedBit != 0, int(f[1]&^maskedBit), 2
	if masked {
		header += maskSize
	}
	switch {
	case length == length16:
		if len(f) == header+2 {
			c.frame, c.skip = f[:0], uint64(binary.BigEndian.Uint16(f[2:]))
		}
	case length == length64:
		if len(f) == header+8 {
			c.frame, c.skip = f[:0], binary.BigEndian.Uint64(f[2:])
		}
	case f[0]&opcodeBits != opClose || !masked:
		if len(f) == header {
			c.frame, c.skip = f[:0], uint64(length)
		}
	case len(f) == header+length:
		mask, payload := f[2:header], f[header:]
		for i := range payload {
			payload[i] ^= mask[i%maskSize]
		}
		c.frame = f[:0]
		return utf8.Valid(payload[min(statusSize, length):])
	}
	return true
}
