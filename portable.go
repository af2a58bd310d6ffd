package tine

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"sync"
	"time"

	"github.com/tinehttp/tine/internal/http1"
)

// handshakeGrace is what a TLS handshake gets once a drain has begun. It is more
// than drainGrace, because a handshake takes several trips.
const handshakeGrace = 3 * time.Second

// A portable is a connection with a goroutine of its own: the driver for TLS,
// wrapped connections and systems without epoll.
type portable struct {
	connection
	ahead readAhead

	sent       int // counted only as far as wakeWriterEarly needs
	wakesEarly bool

	mu       sync.Mutex
	deadline time.Time     // of the wait that a drain may shorten
	grace    time.Duration // how far; zero while a request is in progress
}

func newPortable(svc *service, conn net.Conn) *portable {
	p := new(portable)
	p.init(svc, conn)
	p.portable = p
	p.ahead.init(conn)
	_, p.secure = conn.(tlsConn)
	return p
}

// serveAlone is serve for a goroutine with nobody to report a client's fault to.
func (p *portable) serveAlone() { _ = p.serve() }

func (p *portable) serve() error {
	defer p.service.removePortable(p)
	p.announce()
	if err := p.handshake(); err != nil {
		p.close()
		return err
	}
	s := acquireSession(&p.connection)
	defer s.release()
	for s.now = time.Now(); ; {
		p.beginWait(p.idleDeadline(s.now), drainGrace)
		n, err := p.ahead.Read(s.in.space())
		p.endWait()
		s.now = time.Now()
		if n == 0 {
			p.close()
			if errors.Is(err, io.EOF) || errors.Is(err, os.ErrDeadlineExceeded) || p.service.draining.Load() {
				return nil
			}
			return err
		}
		s.in.commit(n)
		if !s.serveInput() {
			return s.cause
		}
	}
}

func (p *portable) handshake() error {
	secure, ok := p.conn.(tlsConn)
	if !ok {
		return nil
	}
	_ = p.conn.SetWriteDeadline(p.idleUntil) // a closed connection fails the handshake too
	p.beginWait(p.idleUntil, handshakeGrace)
	defer p.endWait()
	err := secure.Handshake()
	if record, ok := errors.AsType[tls.RecordHeaderError](err); ok && record.Conn != nil && http1.IsTokenByte(record.RecordHeader[0]) {
		_, _ = io.WriteString(record.Conn, plainOnTLSPort) // a courtesy before the close
		briefLinger.discard(record.Conn, func(p []byte, deadline time.Time) (int, error) {
			_ = record.Conn.SetReadDeadline(deadline)
			return record.Conn.Read(p)
		})
	}
	if err != nil {
		return fmt.Errorf("tine: TLS handshake: %w", err)
	}
	return nil
}

const plainOnTLSPort = "HTTP/1.1 400 Bad Request\r\nContent-Type: text/plain; charset=utf-8\r\nConnection: close\r\n\r\n" +
	"received plain HTTP on a port that speaks TLS\n"

// beginWait sets the read deadline of a wait in which no request is in progress.
func (p *portable) beginWait(deadline time.Time, grace time.Duration) {
	p.mu.Lock()
	p.deadline, p.grace = deadline, grace
	_ = p.conn.SetReadDeadline(deadline) // a closed connection fails the read too
	p.mu.Unlock()
	if p.service.draining.Load() {
		p.noticeDrain()
	}
}

func (p *portable) endWait() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.grace = 0
}

func (p *portable) noticeDrain() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.grace > 0 && time.Until(p.deadline) > p.grace {
		p.deadline = time.Now().Add(p.grace)
		_ = p.conn.SetReadDeadline(p.deadline)
	}
}

// abort closes beneath TLS, whose farewell could wait on a client that does not read.
func (p *portable) abort() {
	bare(p.conn).Close()
	p.ahead.hangUp()
}
