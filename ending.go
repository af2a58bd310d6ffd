package tine

import (
	"errors"
	"math"
	"net"
	"os"
	"time"

	"github.com/tinehttp/tine/internal/buffers"
	"github.com/tinehttp/tine/internal/socket"
)

// An ending is what becomes of a connection after a response. Of two, the
// greater wins.
type ending uint8

const (
	stayOpen      ending = iota
	closeNow             // the client has asked for it and sends nothing more
	lingerBriefly        // another request may be on its way
	lingerLong           // the client is in the middle of sending
	reset                // the response is lost, and the kernel need not keep it
	hijack
	multiplex // it goes on as HTTP/2
)

// A close over unread input resets the connection, which can destroy a response
// that the client has not read yet. So the server shuts its sending side first,
// and discards input until the client closes, falls silent or runs out of time.
// It stays longer while the kernel is still delivering the response.
type linger struct{ silence, total, stall time.Duration }

var (
	briefLinger = linger{silence: 250 * time.Millisecond, total: time.Second}
	longLinger  = linger{silence: 2 * time.Second, total: 30 * time.Second}
)

// smallOutput is what leaves a fresh connection at once, in its first window.
const smallOutput = 8 << 10

// end closes the connection as s.ending says.
func (s *session) end() {
	if s.ending == reset {
		s.cutResponse()
		s.reply.resetsOnClose = false
		s.close()
		return
	}
	s.closeNormally()
	if s.ending != closeNow || s.sent > smallOutput {
		s.beginBlocking()
		s.linger(s.ending)
	}
	s.close()
}

func (c *connection) linger(how ending) {
	l := briefLinger
	if how == lingerLong || (c.sent > smallOutput && !showsDelivery(c.conn)) {
		l = longLinger
	}
	c.service.linger(l).discard(c.conn, c.read)
}

// linger returns l with the service's patience for a client that does not read.
func (svc *service) linger(l linger) linger {
	l.stall = svc.pace.stall
	return l
}

func showsDelivery(conn net.Conn) bool {
	_, known := socket.Undelivered(socket.Beneath(conn))
	return known
}

func (l linger) discard(conn net.Conn, read func([]byte, time.Time) (int, error)) {
	_ = closeWrite(conn) // TLS fails here while a slow client keeps the socket full
	scratch := buffers.Get(outputSize)[:outputSize]
	defer buffers.Put(scratch)
	start, moved, left := time.Now(), time.Now(), math.MaxInt
	for {
		_, err := read(scratch, time.Now().Add(l.silence))
		if err != nil && !errors.Is(err, os.ErrDeadlineExceeded) {
			return
		}
		if err == nil && time.Since(start) < l.total {
			continue
		}
		before := left
		if left, _ = socket.Undelivered(socket.Beneath(conn)); left < before {
			moved = time.Now()
		}
		if left <= 1 || time.Since(moved) >= l.stall { // the FIN counts as a byte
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
