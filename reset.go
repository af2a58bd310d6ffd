package tine

import (
	"errors"
	"math"
	"net"
	"os"
	"sync/atomic"
	"time"

	"github.com/tinehttp/tine/internal/buffers"
	"github.com/tinehttp/tine/internal/fields"
	"github.com/tinehttp/tine/internal/socket"
)

// A reset makes the kernel drop all that it has not delivered, which may include the
// finished responses before the one that failed. This file keeps those from harm.

// deliveryPoll is how often a reset that is due asks whether it may go ahead.
const deliveryPoll = 20 * time.Millisecond

// earlierOutput is where the responses before that of one request end.
type earlierOutput struct {
	request atomic.Uint64 // its RequestCtx.ID; read without output.mu
	size    int64         // in bytes on the wire, at most
}

// requestID is RequestCtx.ID of the request in progress.
func (s *session) requestID() uint64 { return requestID(s.id, s.requests) }

// sendEarlier sends the responses before this one, so that they share neither a write
// nor a deadline with it, and notes where they end. The caller holds output.mu.
func (s *session) sendEarlier() {
	earlier := &s.reply.earlier
	if s.stream != nil || earlier.request.Load() == s.requestID() {
		return
	}
	if len(s.out.buf) > 0 {
		_ = s.out.flush() // kept in s.out.err
	}
	switch {
	case s.requests == 1:
		earlier.size = 0
	case s.carrier != nil:
		earlier.size = s.carrier.sent.Load()
	case s.isSocket():
		earlier.size = s.sent
	default: // a wrapper may add bytes of its own
		earlier.size = math.MaxInt64
	}
	earlier.request.Store(s.requestID())
}

// lockAndSendEarlier is sendEarlier for a caller that does not hold output.mu. It does
// not wait for a write of this request's own response.
func (s *session) lockAndSendEarlier() {
	if s.stream == nil && s.requests > 1 && s.reply.earlier.request.Load() != s.requestID() {
		s.out.mu.Lock()
		defer s.out.mu.Unlock()
		s.sendEarlier()
	}
}

// earlierInFlight reports whether a reset could destroy an earlier response.
func (s *session) earlierInFlight() bool {
	earlier := &s.reply.earlier
	if earlier.request.Load() != s.requestID() || earlier.size == 0 {
		return false
	}
	acked, pending, known := socket.Delivery(socket.Beneath(s.conn))
	if !known {
		return s.sent > smallOutput
	}
	return pending && acked <= earlier.size
}

// cutResponse ends a connection whose response is lost, with a reset if that harms no
// other response or if nothing else can tell the client.
func (s *session) cutResponse() {
	if s.earlierInFlight() {
		s.beginBlocking()
		if !s.reply.endsWithConnection() {
			s.service.linger(longLinger).discard(bare(s.conn), s.read)
			bare(s.conn).Close() // after a failed write, TLS could wait to say goodbye
			return
		}
		s.awaitEarlier()
	}
	s.cut()
}

// awaitEarlier returns when the client has the earlier responses, has gone or has
// stalled. It discards input, since a client may want to finish sending before it reads.
func (s *session) awaitEarlier() {
	scratch := buffers.Get(outputSize)[:outputSize]
	defer buffers.Put(scratch)
	sock, patience := socket.Beneath(s.conn), s.service.pace.stall
	if !showsDelivery(sock) {
		patience = longLinger.silence
	}
	moved, before := time.Now(), int64(0)
	for s.earlierInFlight() && time.Since(moved) < patience {
		_, err := s.read(scratch, time.Now().Add(deliveryPoll))
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil && !errors.Is(err, os.ErrDeadlineExceeded) {
			time.Sleep(deliveryPoll) // after a half-close, the client still reads
		}
		if acked, _, _ := socket.Delivery(sock); acked > before {
			moved, before = time.Now(), acked
		}
	}
}

// cut makes the close that follows a reset.
func (c *connection) cut() {
	c.resetOnClose()
	if _, isTLS := c.conn.(tlsConn); isTLS {
		bare(c.conn).Close() // TLS would say that all had been sent
	}
}

func (c *connection) resetOnClose() { socket.ResetOnClose(c.conn, true) }

// endsWithConnection reports whether a plain close would pass for the end of the body.
func (r *reply) endsWithConnection() bool { return r.length == fields.UntilClose && !r.mute }

// closeNormally undoes the resetOnClose of a response that ends with its connection.
func (s *session) closeNormally() {
	if s.reply.resetsOnClose {
		s.reply.resetsOnClose = false
		socket.ResetOnClose(s.conn, false)
	}
}
