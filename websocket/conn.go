package websocket

import (
	"context"
	"errors"
	"io"
	"sync"

	coder "github.com/coder/websocket"
)

// Conn is an open WebSocket. It has the methods of the library's Conn, among them
// Write, Writer, Ping, Close and Subprotocol. One goroutine at a time
// may read; all else may be called concurrently.
//
// Pings and the client's close are handled while reading, so a handler that only
// writes calls CloseRead. A context that ends during a call closes the connection.
type Conn struct {
	*coder.Conn

	wire       *wireConn
	collector  *collector
	closeRead  sync.Once
	readClosed context.Context
}

// Read waits for the next message and returns it. The bytes are the caller's.
// Until it is whole it counts towards the server's MaxBufferedBytes. After an error
// the connection is of no more use.
func (c *Conn) Read(ctx context.Context) (MessageType, []byte, error) {
	kind, r, err := c.Reader(ctx)
	if err != nil {
		return 0, nil, err
	}
	message, err := c.collector.readAll(r)
	if errors.Is(err, errNoMemory) {
		err = c.fail(err)
	}
	if err != nil {
		return 0, nil, err
	}
	return kind, message, nil
}

// Reader waits for the next message and returns a reader of it, which must be read
// to its end before the next call. ctx bounds those reads too.
func (c *Conn) Reader(ctx context.Context) (MessageType, io.Reader, error) {
	kind, r, err := c.Conn.Reader(ctx)
	if err != nil {
		return 0, nil, c.fail(err)
	}
	return kind, &messageReader{conn: c, from: r, isText: kind == MessageText}, nil
}

// CloseRead leaves all reading to a goroutine, which answers pings and the client's
// close. A message closes the connection with status 1008. The context that it returns,
// the same one each time, ends with ctx or with the connection.
func (c *Conn) CloseRead(ctx context.Context) context.Context {
	c.closeRead.Do(func() {
		reading, stop := context.WithCancel(ctx)
		c.readClosed = reading
		go func() { // the library's CloseRead would block for 15 s after a message
			defer stop()
			if _, _, err := c.Reader(reading); err == nil {
				_ = c.Close(StatusPolicyViolation, "unexpected message")
			}
		}()
	})
	return c.readClosed
}

// fail closes the connection after a read has failed (RFC 6455 7.1.7).
func (c *Conn) fail(err error) error {
	c.wire.failed.Store(true)
	switch {
	case errors.Is(err, ErrInvalidText):
		_ = c.Close(StatusInvalidFramePayloadData, "text is not UTF-8")
	case errors.Is(err, ErrMessageTooBig):
		_ = c.Close(StatusMessageTooBig, "") // it discards the rest, so that no reset loses the status
	case errors.Is(err, errNoMemory):
		_ = c.Close(StatusTryAgainLater, "")
	default:
		_ = c.CloseNow() // the library has sent any close frame
	}
	return err
}

type messageReader struct {
	conn   *Conn
	from   io.Reader
	isText bool
	text   textChecker
}

func (r *messageReader) Read(p []byte) (int, error) {
	n, err := r.from.Read(p)
	ended := err == io.EOF
	if r.isText && !r.text.check(p[:n], ended) {
		return 0, r.conn.fail(ErrInvalidText)
	}
	if err != nil && !ended {
		return n, r.conn.fail(err)
	}
	return n, err
}
