package websocket

import (
	"fmt"
	"net"
)

// The library's Close discards messages that arrive after it. So in a drain the wireConn
// sends the close frame itself, and the handler reads on until the client's answer.

// goAwayFrame is a close with status 1001.
var goAwayFrame = []byte{finalBit | opClose, statusSize, 0x03, 0xe9}

var errGoingAway = fmt.Errorf("websocket: the server is going away: %w", net.ErrClosed)

type goAwayState uint8

const (
	noGoAway  goAwayState = iota
	goAwayDue             // after the frame under way
	goAwaySent
)

// goAway sends the close, or leaves it to the write that ends the frame under way.
func (c *wireConn) goAway() {
	c.writing.Lock()
	defer c.writing.Unlock()
	c.goingAway = goAwayDue
	c.sendGoAwayIfDue()
}

// sendGoAwayIfDue needs c.writing.
func (c *wireConn) sendGoAwayIfDue() {
	if c.goingAway != goAwayDue || c.out.sawClose || !c.out.betweenFrames() {
		return
	}
	c.goingAway = goAwaySent
	if _, err := c.writeInTime(goAwayFrame); err != nil {
		c.closeNow()
	}
}

// discardAfterClose handles a write after the close frame. p begins with a frame header.
// Control frames are dropped silently, and a message fails, so that its handler knows.
func discardAfterClose(p []byte) (int, error) {
	if len(p) > 0 && p[0]&opcodeBits < opClose {
		return 0, errGoingAway
	}
	return len(p), nil
}
