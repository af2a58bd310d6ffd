package h2server

import (
	"slices"

	"github.com/tinehttp/tine/internal/http2"
)

// When a response ends before its request, a reset with NO_ERROR declines the rest (RFC 9113
// 8.1). Some clients, curl 7.88 among them, drop a response that they find together with
// that reset. So it waits for the answer to a PING that follows the response.
type pendingResets struct {
	pinged   []uint32 // the streams that the PING in flight follows
	unpinged []uint32
	pinging  bool

	ignored []uint32 // streams that we have ended lately, whose frames may still arrive
}

var resetPing = [8]byte([]byte("declined"))

// resetLater declines the rest of a request.
func (c *conn) resetLater(id uint32) {
	if len(c.unpinged) == maxStreams { // the client does not answer
		c.writeReset(id, http2.CodeNoError)
		return
	}
	c.ignore(id)
	c.unpinged = append(c.unpinged, id)
	c.pingForResets()
}

func (c *conn) pingForResets() {
	if !c.pinging && len(c.unpinged) > 0 {
		c.pinged, c.unpinged = c.unpinged, c.pinged
		c.pinging = true
		c.writePing(0, resetPing)
	}
}

func (c *conn) sendPendingResets() {
	for _, id := range c.pinged {
		c.addControl(http2.AppendReset(c.output(controlSize), id, http2.CodeNoError))
	}
	c.pinged = c.pinged[:0]
	c.pinging = false
	c.pingForResets()
}

// cancelReset drops the pending RST_STREAM. Call it after the client has ended the stream itself.
func (p *pendingResets) cancelReset(id uint32) {
	isID := func(other uint32) bool { return other == id }
	p.pinged = slices.DeleteFunc(p.pinged, isID)
	p.unpinged = slices.DeleteFunc(p.unpinged, isID)
}

// refuse resets a stream for a fault of the client's.
func (c *conn) refuse(id uint32, code http2.ErrorCode) {
	c.flood.spend(resetCost)
	c.writeReset(id, code)
	if s := c.find(id); s != nil {
		s.abort()
	}
}

func (c *conn) writeReset(id uint32, code http2.ErrorCode) {
	c.ignore(id)
	c.addControl(http2.AppendReset(c.output(controlSize), id, code))
}

func (p *pendingResets) ignore(id uint32) {
	const remembered = 4 * maxStreams
	if len(p.ignored) == 2*remembered {
		p.ignored = slices.Delete(p.ignored, 0, remembered)
	}
	p.ignored = append(p.ignored, id)
}

// isIgnored reports whether the client may not know yet that a stream is closed.
func (c *conn) isIgnored(id uint32) bool {
	return (c.phase == closing && id > c.lastID) || slices.Contains(c.ignored, id)
}
