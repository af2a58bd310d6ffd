package transport

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"time"

	"github.com/tinehttp/tine/internal/fields"
	"github.com/tinehttp/tine/internal/limit"
)

const plainOnTLSPort = "HTTP/1.1 400 Bad Request\r\nContent-Type: text/plain; charset=utf-8\r\nConnection: close\r\n\r\n" +
	"received plain HTTP on a port that speaks TLS\n"

// handshakeOnLoop runs the handshake once its first bytes have come. It uses buffer for those.
func (c *Conn) handshakeOnLoop(buffer []byte) error {
	t := c.tls
	if c.Reports() && c.Net.(tlsConn).ConnectionState().HandshakeComplete { // the hook has done it
		t.handshakeDone = true
		return nil
	}
	n, err := c.loop.TryRead(buffer)
	if n == 0 {
		return err
	}
	t.early = buffer[:n]
	setReadDeadline(c.Net, c.group.clock.Deadline(c.deadline))
	err = c.handshake()
	t.early = nil
	t.handshakeDone = true
	return err
}

// handshake runs under the read deadline that the caller has set.
func (c *Conn) handshake() (err error) {
	g := c.group
	defer func() {
		if value := recover(); value != nil { // in a callback of the tls.Config
			err = g.config.OnPanic(c.RemoteAddr(), value)
		}
	}()
	setWriteDeadline(c.Net, g.clock.Deadline(c.deadline))
	if c.tls != nil {
		c.tls.handshakeEnd.Store(int64(c.deadline))
		defer c.tls.handshakeEnd.Store(0)
	}
	if err := c.Net.(tlsConn).Handshake(); err != nil {
		record, ok := errors.AsType[tls.RecordHeaderError](err)
		if ok && record.Conn != nil && fields.IsTokenByte(record.RecordHeader[0]) {
			refusePlainText(raw(record.Conn))
		}
		return fmt.Errorf("tine: TLS handshake: %w", err)
	}
	if c.tls != nil {
		c.tls.ownDeadline(c.deadline, 0)
	}
	// A drain gives the request a grace of its own.
	c.deadline = max(c.Opened+g.config.HeadTimeout, g.clientTurnEnd())
	return nil
}

// refusePlainText tells a client that has forgotten TLS why the connection closes.
func refusePlainText(conn net.Conn) {
	_, _ = io.WriteString(conn, plainOnTLSPort) // it closes either way
	briefLinger.discard(conn, 0, func(p []byte, deadline time.Time) (int, error) {
		setReadDeadline(conn, deadline)
		return conn.Read(p)
	})
}

// clientTurnEnd returns the soonest that a client may time out after the server's turn. The
// two sides of a handshake take turns, and a busy server can use up HeadTimeout by itself.
// So each of its few turns leaves the client a part of that time.
func (g *Group) clientTurnEnd() limit.Instant { return g.clock.Now() + g.config.HeadTimeout/5 }

// extendHandshake comes before each write.
func (t *tlsTransport) extendHandshake() {
	end := limit.Instant(t.handshakeEnd.Load())
	if end == 0 || t.group.ClosingIdle() {
		return
	}
	if later := t.group.clientTurnEnd(); later > end {
		setDeadline(t.Conn, t.group.clock.Deadline(later))
	}
}

// readHandshake looks once more after a timeout.
func (t *tlsTransport) readHandshake(p []byte) (int, error) {
	n, err := t.Conn.Read(p)
	if n > 0 || !isTimeout(err) || t.retried {
		return n, err
	}
	t.retried = true
	setReadDeadline(t, t.group.retryDeadline())
	return t.Conn.Read(p)
}
