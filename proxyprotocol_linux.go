package tine

import (
	"net"
	"time"

	"github.com/tinehttp/tine/internal/engine"
)

// A proxiedOnLoop is a connection with a preamble, on the loop. It is also the
// engine's session, so that a wait for the header takes no goroutine.
type proxiedOnLoop struct {
	*engine.Conn
	preamble
	connection *connection
}

func newProxiedOnLoop(svc *service, conn *engine.Conn) *proxiedOnLoop {
	p := &proxiedOnLoop{Conn: conn}
	p.connection = newOnLoop(svc, p, p)
	return p
}

// OnReadable implements engine.Protocol.
func (p *proxiedOnLoop) OnReadable(any) (deadline instant, keep bool) {
	idleUntil, keep := p.Serve()
	return p.connection.service.clock.InstantOf(idleUntil), keep
}

func (p *proxiedOnLoop) Serve() (idleUntil time.Time, keep bool) {
	c := p.connection
	if p.Done() {
		return c.Serve()
	}
	expired := c.service.clock.exact() >= c.idleUntil
	if expired {
		p.Recheck()
	}
	switch err := p.receive(p.Conn.TryRead); {
	case p.Done():
		c.remoteAddr() // other goroutines can read only the copy that this keeps
		return c.Serve()
	case err != nil || expired:
		_ = c.turnAway(err) // nobody waits for the cause
		return time.Time{}, false
	}
	c.heedDrain()
	return c.service.clock.deadline(c.idleUntil), true
}

func (p *proxiedOnLoop) RemoteAddr() net.Addr { return namedOr(p.Source, p.Conn.RemoteAddr) }
func (p *proxiedOnLoop) LocalAddr() net.Addr  { return namedOr(p.Destination, p.Conn.LocalAddr) }

func (p *proxiedOnLoop) TryRead(in []byte) (int, error) {
	if p.early != nil {
		return p.takeEarly(in), nil
	}
	return p.Conn.TryRead(in)
}

func (p *proxiedOnLoop) Read(in []byte) (int, error) {
	if p.early != nil {
		return p.takeEarly(in), nil
	}
	return p.Conn.Read(in)
}

// Detach keeps the client's address for whoever hijacks the connection.
func (p *proxiedOnLoop) Detach() (net.Conn, error) {
	conn, err := p.Conn.Detach()
	if err != nil {
		return nil, err
	}
	return &proxiedConn{conn, p.preamble}, nil
}
