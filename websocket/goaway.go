package websocket

import (
	"fmt"
	"net"
)

// The library's Close discards the messages that cross it. So in a drain the transport
// sends the close itself, and the handler reads on until the client's answer.

// goAwayFrame is a close with status 1001.
var goAwayFrame = []byte{finalBit | opClose, statusSize, 0x03, 0xe9}

var errGoingAway = fmt.Errorf("websocket: the server is going away: %w", net.ErrClosed)

type goAwayState uint8

const (
	staying   goAwayState = iota
	goAwayDue             // after the frame under way
	goAwaySent
)

// goAway sends the close, or leaves it to the write that ends the frame under way.
func (t *transport) goAway() {
	t.writing.Lock()
	defer t.writing.Unlock()
	t.goingAway = goAwayDue
	t.sendGoAwayIfDue()
}

// sendGoAwayIfDue needs t.writing.
func (t *transport) sendGoAwayIfDue() {
	if t.goingAway != goAwayDue || t.out.sawClose || !t.out.betweenFrames() {
		return
	}
	t.goingAway = goAwaySent
	if _, err := t.writeInTime(goAwayFrame); err != nil {
		t.cut()
	}
}

// discardAfterClose takes a write that begins with a frame. The library's pongs and its
// own close are of no more use, but a handler has to hear that its message was not sent.
func discardAfterClose(p []byte) (int, error) {
	if len(p) > 0 && p[0]&opcodeBits < opClose {
		return 0, errGoingAway
	}
	return len(p), nil
}
