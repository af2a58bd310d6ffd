package websocket

import (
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
		c.held++
		if utf8.FullRune(c.partial[:c.held]) {
			if !utf8.Valid(c.partial[:c.held]) {
				return false
			}
			c.held = 0
		}
	}
	for i := max(len(p)-utf8.UTFMax+1, 0); i < len(p); i++ {
		if !utf8.FullRune(p[i:]) {
			c.held = copy(c.partial[:], p[i:])
			p = p[:i]
		}
	}
	return utf8.Valid(p) && (!last || c.held == 0)
}
