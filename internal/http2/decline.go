package http2

import (
	"slices"

	frame "golang.org/x/net/http2"
)

// When a response ends before its request, a reset with NO_ERROR declines the rest (RFC 9113
// 8.1). Some clients, curl 7.88 among them, drop a response that they find together with
// that reset. So it waits for the answer to a PING that follows the response.
type declining struct {
	pinged   []uint32 // the streams that the PING in flight follows
	unpinged []uint32
	pinging  bool
}

var decliningPing = [8]byte([]byte("declined"))

func (c *Conn) decline(id uint32) {
	if len(c.unpinged) == MaxStreams { // the client does not answer
		c.writeReset(id, frame.ErrCodeNo)
		return
	}
	c.drop(id)
	c.unpinged = append(c.unpinged, id)
	c.pingForDeclined()
}

func (c *Conn) pingForDeclined() {
	if !c.pinging && len(c.unpinged) > 0 {
		c.pinged, c.unpinged, c.pinging = c.unpinged, c.pinged[:0], true
		c.controls++
		_ = c.framer.WritePing(false, decliningPing)
	}
}

func (c *Conn) resetDeclined() {
	for _, id := range c.pinged {
		c.controls++
		_ = c.framer.WriteRSTStream(id, frame.ErrCodeNo)
	}
	c.pinged, c.pinging = c.pinged[:0], false
	c.pingForDeclined()
}

// spare follows the client's own end to a stream, which then needs no reset.
func (d *declining) spare(id uint32) {
	is := func(other uint32) bool { return other == id }
	d.pinged, d.unpinged = slices.DeleteFunc(d.pinged, is), slices.DeleteFunc(d.unpinged, is)
}
