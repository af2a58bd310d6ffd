package websocket

import (
	"errors"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tinehttp/tine/internal/socket"
)

// piece is how much a client has to take, or to send, in each StallTimeout.
const piece = 64 << 10

// errCut stands in for EOF, which the library would take for the end of a message.
var errCut = errors.New("websocket: the client has gone without a close")

// A transport is the connection as the library sees it.
type transport struct {
	net.Conn  // nil until the response has been sent
	onClose   func()
	stall     time.Duration
	sent      int // counted as far as piece
	in, out   frameWatcher
	pongs     heldPongs
	refused   bool
	closeSent chan struct{}
	failed    atomic.Bool // nothing may follow the close, not even a pong (RFC 6455 7.1.7)

	writing   sync.Mutex // held for each write, and for goAway
	goingAway goAwayState

	// Of the piece of a message that the client is sending.
	received int
	waited   time.Duration
}

func (t *transport) Read(p []byte) (int, error) {
	if t.refused {
		return 0, ErrInvalidText
	}
	n, err := t.readInTime(p)
	if good := t.in.check(p[:n]); good < n {
		t.refused = true
		return good, ErrInvalidText
	}
	if t.received += n; t.in.wasIdle || t.received >= piece {
		t.received, t.waited = 0, 0
	}
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		err = errCut
	}
	return n, err
}

// readInTime waits without end only between messages, when the client holds no memory.
// The time between reads is the handler's, and does not count.
func (t *transport) readInTime(p []byte) (int, error) {
	if t.stall <= 0 || t.in.idle() {
		return t.Conn.Read(p)
	}
	start := time.Now()
	_ = t.SetReadDeadline(start.Add(t.stall - t.waited)) // a closed connection fails the read too
	n, err := t.Conn.Read(p)
	_ = t.SetReadDeadline(time.Time{})
	t.waited += time.Since(start)
	return n, err
}

func (t *transport) Write(p []byte) (int, error) {
	t.writing.Lock()
	defer t.writing.Unlock()
	if t.goingAway == goAwaySent {
		return discardAfterClose(p)
	}
	defer t.sendGoAwayIfDue()
	wasClosing := t.out.sawClose
	if wasClosing && t.out.betweenFrames() && t.failed.Load() {
		return len(p), nil
	}
	if t.out.check(p); uint64(len(p))+t.out.skip > piece {
		t.pongs.hold()
	}
	written, err := t.writeInTime(p)
	if err == nil && t.pongs.holding && t.out.betweenFrames() {
		_, err = t.writeInTime(t.pongs.release())
	}
	if err != nil { // part of a frame is missing, so nothing can follow
		t.cut()
	} else if t.out.sawClose && !wasClosing {
		close(t.closeSent)
	}
	return written, err
}

func (t *transport) writeInTime(p []byte) (written int, err error) {
	// Left alone, Linux wakes a writer only after a megabyte or so, and a slow reader
	// would look like a stalled one. Most connections never send that much.
	if before := t.sent; t.stall > 0 && before < piece {
		if t.sent += len(p); t.sent >= piece {
			socket.LimitUnsent(t.socket(), piece)
		}
	}
	for written < len(p) && err == nil {
		if t.stall > 0 {
			_ = t.SetWriteDeadline(time.Now().Add(t.stall)) // a closed connection fails the write too
		}
		var n int
		n, err = t.Conn.Write(p[written:min(written+piece, len(p))])
		written += n
	}
	return written, err
}

func (t *transport) Close() error {
	if t.Conn == nil { // the response failed, and the library's finalizer is calling
		return nil
	}
	defer t.onClose()
	return t.Conn.Close()
}

// cut closes beneath TLS, whose farewell could wait on a client that does not read.
func (t *transport) cut() {
	defer t.onClose()
	t.socket().Close()
}

func (t *transport) socket() net.Conn {
	for conn := t.Conn; ; {
		wrapper, ok := conn.(interface{ NetConn() net.Conn })
		if !ok {
			return conn
		}
		conn = wrapper.NetConn()
	}
}
