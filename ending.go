package tine

import (
	"net"
	"time"

	"github.com/tinehttp/tine/internal/buffers"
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
)

// A close over unread input resets the connection, which can destroy a response
// that the client has not read yet. So the server shuts its sending side first,
// and discards input until the client closes, falls silent or runs out of time.
type linger struct{ silence, total time.Duration }

var (
	briefLinger = linger{silence: 250 * time.Millisecond, total: time.Second}
	longLinger  = linger{silence: 2 * time.Second, total: 30 * time.Second}
)

// end closes the connection as s.ending says.
func (s *session) end() {
	switch s.ending {
	case lingerBriefly:
		s.beginBlocking()
		briefLinger.discard(s.conn, s.read)
	case lingerLong:
		s.beginBlocking()
		longLinger.discard(s.conn, s.read)
	case reset:
		s.resetOnClose()
		if _, isTLS := s.conn.(tlsConn); isTLS {
			bare(s.conn).Close() // TLS would say that all had been sent
		}
	}
	s.close()
}

func (c *connection) resetOnClose() {
	if socket, ok := bare(c.conn).(interface{ SetLinger(int) error }); ok {
		_ = socket.SetLinger(0) // a plain close will have to do
	}
}

func (l linger) discard(conn net.Conn, read func([]byte, time.Time) (int, error)) {
	if half, ok := conn.(interface{ CloseWrite() error }); ok && half.CloseWrite() != nil {
		return
	}
	scratch := buffers.Get(outputSize)[:outputSize]
	defer buffers.Put(scratch)
	for start := time.Now(); time.Since(start) < l.total; {
		if _, err := read(scratch, time.Now().Add(l.silence)); err != nil {
			return
		}
	}
}
