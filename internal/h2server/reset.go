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

func (c *conn) needResets() *pendingResets {
	if c.resets == nil {
		c.resets = new(pendingResets)
	}
	return c.resets
}

// resetLater declines the rest of a request.
func (c *conn) resetLater(id uint32) {
	p := c.needResets()
	if len(p.unpinged) == maxStreams { // the client does not answer
		c.writeReset(id, http2.CodeNoError)
		return
	}
	p.ignore(id)
	p.unpinged = append(p.unpinged, id)
	c.pingForResets()
}

func (c *conn) pingForResets() {
	if p := c.resets; !p.pinging && len(p.unpinged) > 0 {
		p.pinged, p.unpinged = p.unpinged, p.pinged
		p.pinging = true
		c.writePing(0, resetPing)
	}
}

func (c *conn) sendPendingResets() {
	p := c.resets
	if p == nil {
		return
	}
	for _, id := range p.pinged {
		c.addControl(http2.AppendReset(c.output(controlSize), id, http2.CodeNoError))
	}
	p.pinged = p.pinged[:0]
	p.pinging = false
	c.pingForResets()
}

// cancelReset drops the pending RST_STREAM. Call it after the client has ended the stream itself.
func (c *conn) cancelReset(id uint32) {
	p := c.resets
	if p == nil {
		return
	}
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
	c.needResets().ignore(id)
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
	return (c.phase == closing && id > c.lastID) || (c.resets != nil && slices.Contains(c.resets.ignored, id))
}
