package tine

import (
	"crypto/tls"
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"
)

// A portable is a connection with a goroutine of its own: the driver for wrapped
// connections and for systems without epoll.
type portable struct {
	connection
	ahead readAhead
	next  chan struct{} // tells a spare that it has a connection again

	armed atomic.Int64 // the read deadline that is known to be set

	// busy is held but during a wait that a drain may shorten.
	busy     sync.Mutex
	deadline instant
	grace    time.Duration
}

func (p *portable) assign(svc *service, conn net.Conn) {
	p.connection = connection{portable: p}
	p.init(svc, conn)
	p.ahead.init(conn)
	p.forgetReadDeadline()
	_, p.secure = conn.(tlsConn)
	if secure, ok := conn.(*tls.Conn); ok {
		p.carrier, _ = secure.NetConn().(*carrier)
	}
}

// work serves one connection after another.
func (p *portable) work() {
	crew := &p.service.crew
	defer crew.dismiss(p)
	for more := true; more; {
		_ = p.serve() // a client's fault is nobody's to hear
		if more = !p.escaped && p.ahead.idle() && crew.rest(p); more {
			_, more = <-p.next
		}
	}
}

func (p *portable) serve() error {
	if open, err := p.receivePreamble(); !open {
		return err
	}
	p.announce()
	if p.secure {
		p.beginWait(handshakeGrace)
		err := p.handshake()
		if p.endWait(); err != nil {
			p.close()
			return err
		}
	}
	err := p.serveHTTP1()
	if p.mux != nil {
		p.mux.servePortable()
	}
	return err
}

func (p *portable) serveHTTP1() error {
	s := acquireSession(&p.connection)
	defer s.release()
	for {
		p.heedDrain()
		p.beginWait(drainGrace)
		n, err := p.ahead.Read(s.in.space())
		p.endWait()
		if n == 0 && errors.Is(err, os.ErrDeadlineExceeded) {
			n, err = p.read(s.in.space(), time.Now().Add(lastLook))
		}
		if n == 0 && (!errors.Is(err, os.ErrDeadlineExceeded) || !p.refusesSilence()) {
			p.close()
			if errors.Is(err, io.EOF) || errors.Is(err, os.ErrDeadlineExceeded) || p.service.draining.Load() {
				return nil
			}
			return err
		}
		if !s.serveInput(n) {
			return s.cause
		}
	}
}

// beginWait sets the read deadline of a wait in which no request is in progress.
func (p *portable) beginWait(grace time.Duration) {
	p.deadline, p.grace = p.idleUntil, grace
	if instant(p.armed.Load()) != p.deadline || p.ahead.used.Load() {
		p.armed.Store(int64(p.deadline))
		_ = p.conn.SetReadDeadline(p.service.clock.deadline(p.deadline)) // a closed connection fails the read too
	}
	p.busy.Unlock()
	if p.service.closingIdle.Load() {
		p.noticeDrain()
	}
}

func (p *portable) endWait() { p.busy.Lock() }

// noticeDrain shortens a wait. If there is none, the next one sees the drain itself.
func (p *portable) noticeDrain() {
	if !p.busy.TryLock() {
		return
	}
	defer p.busy.Unlock()
	p.deadline = min(p.deadline, p.service.drainedBy(p.grace))
	p.armed.Store(0)
	_ = p.conn.SetReadDeadline(p.service.clock.deadline(p.deadline))
}

// abort closes beneath TLS, whose farewell could wait on a client that does not read.
func (p *portable) abort() {
	if p.conn != nil {
		bare(p.conn).Close()
		p.ahead.hangUp()
	}
}
