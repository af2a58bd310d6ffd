package transport

import (
	"net"

	"github.com/tinehttp/tine/internal/engine"
	"github.com/tinehttp/tine/internal/limit"
)

// A proxiedOnLoop is a connection with a PROXY header, on the loop. It is also the
// engine's Protocol, so that a wait for the header takes no goroutine.
type proxiedOnLoop struct {
	*engine.Conn
	proxyHeader
	conn *Conn
}

func newProxiedOnLoop(g *Group, conn *engine.Conn) *proxiedOnLoop {
	p := &proxiedOnLoop{Conn: conn}
	p.conn = newOnLoop(g, p, p)
	return p
}

// OnReadable implements engine.Protocol.
func (p *proxiedOnLoop) OnReadable(scratch any) (deadline limit.Instant, keep bool) {
	c := p.conn
	if p.Done() {
		return (*onLoop)(c).OnReadable(scratch)
	}
	expired := c.group.clock.Now() >= c.deadline
	if expired {
		p.Recheck()
	}
	err := p.receive(p.Conn.TryRead)
	switch {
	case p.Done():
		c.acceptProxyHeader(&p.proxyHeader)
		return (*onLoop)(c).OnReadable(scratch)
	case err != nil || expired:
		_ = c.refuseProxyHeader(err) // nobody waits for the cause
		return 0, false
	case c.group.ClosingIdle():
		c.applyDrain()
	}
	return c.deadline + limit.Grain, true
}

// OnUnsent implements engine.Protocol.
func (p *proxiedOnLoop) OnUnsent(rest []byte) { p.conn.sendUnsent(rest) }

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
func (p *proxiedOnLoop) Detach() (conn net.Conn, early []byte, _ error) {
	conn, early, err := p.Conn.Detach()
	if err != nil {
		return nil, nil, err
	}
	header := p.proxyHeader
	header.early = nil
	return &proxiedConn{conn, header}, append(p.early, early...), nil
}
