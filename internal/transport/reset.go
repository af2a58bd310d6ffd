package transport

import (
	"errors"
	"math"
	"net"
	"time"

	"github.com/tinehttp/tine/internal/buffers"
	"github.com/tinehttp/tine/internal/limit"
	"github.com/tinehttp/tine/internal/socket"
)

// A reset makes the kernel drop all that it has not delivered, which may include the
// finished responses before the one that failed. This file keeps those from harm.

// deliveryPoll is how often a reset that is due asks whether it may go ahead.
const deliveryPoll = 20 * time.Millisecond

// Position returns how many bytes have been put on the wire, at most. It is for the
// goroutine that may write.
func (c *Conn) Position() int64 {
	switch {
	case c.tls != nil:
		return c.tls.sent.Load()
	case c.isSocket:
		return c.sent
	}
	return math.MaxInt64 // a wrapper may add bytes of its own
}

// ResetOnClose sets whether any close, the end of the process included, is a reset. Any
// goroutine may call it.
func (c *Conn) ResetOnClose(reset bool) { socket.ResetOnClose(c.Net, reset) }

// Reset comes before Close when output has been lost. It spares what lies before the
// Position intact, which is zero for nothing. If that is still on its way, the close is a
// plain one, unless only a reset can tell the client of the loss. It may block.
func (c *Conn) Reset(intact int64, onlyResetTells bool) {
	if c.isInFlight(intact) {
		c.BeginBlocking()
		if !onlyResetTells {
			longLinger.discard(raw(c.Net), c.group.config.MinRate.Stall, c.readUntil)
			raw(c.Net).Close() // after a failed write, TLS could wait to send its alert
			return
		}
		c.awaitDelivery(intact)
	}
	c.ResetOnClose(true)
	if c.Secure {
		raw(c.Net).Close() // TLS would say that all had been sent
	}
}

// isInFlight reports whether a reset could destroy output before a position.
func (c *Conn) isInFlight(position int64) bool {
	if position == 0 {
		return false
	}
	acked, pending, known := socket.Delivery(socket.Beneath(c.Net))
	if !known {
		return !c.SentLittle()
	}
	return pending && acked <= position
}

// awaitDelivery returns when the client has the output before a position, has gone or has
// stalled. It discards input, since a client may want to finish sending before it reads.
func (c *Conn) awaitDelivery(position int64) {
	scratch := buffers.Get(discardSize)[:discardSize]
	defer buffers.Put(scratch)
	tcp := socket.Beneath(c.Net)
	stall := c.group.config.MinRate.Stall
	if !showsDelivery(tcp) {
		stall = longLinger.silence
	}
	moved, before := time.Now(), int64(0)
	for c.isInFlight(position) && time.Since(moved) < stall {
		_, err := c.readUntil(scratch, time.Now().Add(deliveryPoll))
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil && !isTimeout(err) {
			time.Sleep(deliveryPoll) // after a half-close, the client still reads
		}
		if acked, _, _ := socket.Delivery(tcp); acked > before {
			moved, before = time.Now(), acked
		}
	}
}

// Resetter returns what evicts a request whose client cannot be told why: it resets the
// connection at once. Any goroutine may call it.
func (c *Conn) Resetter() limit.Interrupter { return (*resetter)(c) }

type resetter Conn

func (c *resetter) Interrupt() { resetAndClose(raw(c.Net)) }

func resetAndClose(conn net.Conn) {
	socket.ResetOnClose(conn, true)
	conn.Close()
}
