package transport

import (
	"errors"
	"math"
	"net"
	"time"

	"github.com/tinehttp/tine/internal/buffers"
	"github.com/tinehttp/tine/internal/socket"
)

const (
	// smallOutput is what leaves a fresh connection at once, in its first window.
	smallOutput = 8 << 10

	discardSize = 32 << 10
)

// Close closes the connection, and ends the server's part in it. cause is what
// Group.ServeConn returns.
func (c *Conn) Close(cause error) {
	if c.goroutine != nil {
		c.goroutine.cause = cause
	}
	c.CloseNet()
	c.end(Closed)
}

// CloseNet is the first half of Close, for a protocol whose handlers may still be running.
func (c *Conn) CloseNet() {
	if c.phase < netClosed {
		c.phase = netClosed
		c.Net.Close()
	}
}

// SentLittle reports whether all the output so far has surely left the kernel.
func (c *Conn) SentLittle() bool { return c.sent <= smallOutput }

// A close over unread input resets the connection, which can destroy a response
// that the client has not read yet. So the server shuts its sending side first,
// and discards input until the client closes, falls silent or runs out of time.
// It stays longer while the kernel is still delivering the response.
type linger struct{ silence, total time.Duration }

var (
	briefLinger = linger{silence: 250 * time.Millisecond, total: time.Second}
	longLinger  = linger{silence: 2 * time.Second, total: 30 * time.Second}
)

// Linger comes before Close, so that the client gets all that was sent. sending says that
// the client is in the middle of sending, and not merely free to. It blocks.
func (c *Conn) Linger(sending bool) {
	c.BeginBlocking()
	l := briefLinger
	if sending || (!c.SentLittle() && !showsDelivery(c.Net)) {
		l = longLinger
	}
	l.discard(c.Net, c.group.config.MinRate.Stall, c.readUntil)
}

func showsDelivery(conn net.Conn) bool {
	_, known := socket.Undelivered(socket.Beneath(conn))
	return known
}

// discard gives up on a client that has taken none of the output for stall.
func (l linger) discard(conn net.Conn, stall time.Duration, read func([]byte, time.Time) (int, error)) {
	_ = closeWrite(conn) // TLS fails here while a slow client keeps the socket full
	scratch := buffers.Get(discardSize)[:discardSize]
	defer buffers.Put(scratch)
	start := time.Now()
	moved, left := start, math.MaxInt
	for {
		_, err := read(scratch, time.Now().Add(l.silence))
		if err != nil && !isTimeout(err) {
			return
		}
		if err == nil && time.Since(start) < l.total {
			continue
		}
		before := left
		left, _ = socket.Undelivered(socket.Beneath(conn))
		if left < before {
			moved = time.Now()
		}
		if left <= 1 || time.Since(moved) >= stall { // the FIN counts as a byte
			return
		}
	}
}

func closeWrite(conn net.Conn) error {
	if half, ok := conn.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return errors.ErrUnsupported
}
