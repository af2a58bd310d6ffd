package websocket

import (
	"errors"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tinehttp/tine/internal/transport"
)

// minProgress is how many bytes a client has to read, or to send, in each StallTimeout.
const minProgress = 64 << 10

// errNoCloseFrame stands in for EOF, which the library would take for the end of a message.
var errNoCloseFrame = errors.New("websocket: the client has gone without a close")

// A wireConn is the connection as the library sees it.
type wireConn struct {
	net.Conn     // nil until the response has been sent
	onClose      func()
	stallTimeout time.Duration
	in, out      frameWatcher
	pongs        heldPongs
	refused      bool
	closeSent    chan struct{}
	failed       atomic.Bool // nothing may follow the close, not even a pong (RFC 6455 7.1.7)

	writing   sync.Mutex // held for each write, and for goAway
	writer    transport.StallWriter
	goingAway goAwayState

	// The client's progress in the current StallTimeout.
	received int
	waited   time.Duration
}

func newWireConn(stallTimeout time.Duration) *wireConn {
	return &wireConn{
		stallTimeout: stallTimeout,
		writer:       transport.StallWriter{Piece: minProgress, Stall: stallTimeout},
		closeSent:    make(chan struct{}),
	}
}

func (c *wireConn) Read(p []byte) (int, error) {
	if c.refused {
		return 0, ErrInvalidText
	}
	n, err := c.readInTime(p)
	if good := c.in.check(p[:n]); good < n {
		c.refused = true
		return good, ErrInvalidText
	}
	c.received += n
	if c.in.wasIdle || c.received >= minProgress {
		c.received = 0
		c.waited = 0
	}
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		err = errNoCloseFrame
	}
	return n, err
}

// readInTime applies StallTimeout, except between messages, when the client holds no
// memory. Only the time spent waiting in a read counts.
func (c *wireConn) readInTime(p []byte) (int, error) {
	if c.stallTimeout <= 0 || c.in.idle() {
		return c.Conn.Read(p)
	}
	start := time.Now()
	_ = c.SetReadDeadline(start.Add(c.stallTimeout - c.waited)) // a closed connection fails the read too
	n, err := c.Conn.Read(p)
	_ = c.SetReadDeadline(time.Time{})
	c.waited += time.Since(start)
	return n, err
}

func (c *wireConn) Write(p []byte) (int, error) {
	c.writing.Lock()
	defer c.writing.Unlock()
	if c.goingAway == goAwaySent {
		return discardAfterClose(p)
	}
	defer c.sendGoAwayIfDue()
	wasClosing := c.out.sawClose
	if wasClosing && c.out.betweenFrames() && c.failed.Load() {
		return len(p), nil
	}
	c.out.check(p)
	if uint64(len(p))+c.out.skip > minProgress {
		c.pongs.hold()
	}
	written, err := c.writeInTime(p)
	if err == nil && c.pongs.holding && c.out.betweenFrames() {
		_, err = c.writeInTime(c.pongs.release())
	}
	if err != nil { // part of a frame is missing, so nothing can follow
		c.closeNow()
	} else if c.out.sawClose && !wasClosing {
		close(c.closeSent)
	}
	return written, err
}

func (c *wireConn) writeInTime(p []byte) (int, error) { return c.writer.Write(c.Conn, p) }

func (c *wireConn) Close() error {
	if c.Conn == nil { // the response failed, and the library's finalizer is calling
		return nil
	}
	defer c.onClose()
	return c.Conn.Close()
}

// closeNow closes the socket beneath any TLS, whose closure alert could block on a client
// that does not read.
func (c *wireConn) closeNow() {
	defer c.onClose()
	transport.Abort(c.Conn)
}
