package tine

import (
	"errors"
	"fmt"
	"net"
	"runtime"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/tinehttp/tine/internal/engine"
	"github.com/tinehttp/tine/internal/socket"
)

// loopDriver runs a service's connections on the event loop. It starts the
// engine for the first connection that can use it.
type loopDriver struct {
	engine atomic.Pointer[engine.Engine]
}

// forLoop turns ln into a listener that the loop can accept from.
func forLoop(ln net.Listener) (net.Listener, error) {
	defer ln.Close()
	fd, err := socket.Dup(ln.(syscall.Conn))
	if err != nil {
		return nil, fmt.Errorf("tine: listen on %v: %w", ln.Addr(), err)
	}
	direct, err := socket.NewListener(fd)
	if err != nil {
		syscall.Close(fd)
		return nil, fmt.Errorf("tine: listen on %v: %w", ln.Addr(), err)
	}
	return direct, nil
}

func (d *loopDriver) start(svc *service) (*engine.Engine, error) {
	if e := d.engine.Load(); e != nil {
		return e, nil
	}
	e, err := engine.New(runtime.GOMAXPROCS(0), &svc.clock.Clock, new(sync.Pool), func(conn *engine.Conn) engine.Protocol {
		if svc.proxies.sendsHeader(conn) {
			return newProxiedOnLoop(svc, conn)
		}
		return newOnLoop(svc, conn, conn)
	})
	d.engine.Store(e)
	return e, err
}

// newOnLoop takes one connection in its two roles.
func newOnLoop(svc *service, conn net.Conn, loop loopConn) *connection {
	c := &connection{loop: loop}
	c.init(svc, conn)
	if svc.tls != nil {
		c.secureOnLoop(svc.tls)
	}
	return c
}

// acceptDirectly has the loop do the accepting, if the listener allows that, and
// returns when it is closed.
func (d *loopDriver) acceptDirectly(svc *service) (direct bool, _ error) {
	ln, direct := svc.ln.(*socket.Listener)
	if !direct {
		return false, nil
	}
	closed := make(chan struct{})
	err := ln.Lend(func(fd int, pacer socket.Pacer) (func(), error) {
		e, err := d.start(svc)
		if err != nil {
			return nil, err
		}
		stop, err := e.Listen(fd, pacer, svc.cannotAccept)
		if err != nil {
			return nil, err
		}
		return func() { stop(); close(closed) }, nil
	})
	switch {
	case err == nil:
		<-closed
	case !errors.Is(err, net.ErrClosed):
		return true, fmt.Errorf("tine: start the event loop: %w", err)
	}
	return true, nil
}

// adopt reports false, as when descriptors have run out, if conn needs a goroutine.
func (d *loopDriver) adopt(svc *service, conn net.Conn) bool {
	if !engine.CanAdopt(conn) {
		return false
	}
	e, err := d.start(svc)
	return err == nil && e.Adopt(conn)
}

func (d *loopDriver) wakeAll() {
	if e := d.engine.Load(); e != nil {
		e.WakeAll()
	}
}

func (d *loopDriver) visit(visit func(*connection, net.Conn)) {
	e := d.engine.Load()
	if e == nil {
		return
	}
	e.Visit(func(conn *engine.Conn, session engine.Protocol) {
		switch session := session.(type) {
		case *connection:
			visit(session, conn)
		case *proxiedOnLoop:
			visit(session.connection, conn)
		}
	})
}

func (d *loopDriver) closeAll() {
	if e := d.engine.Load(); e != nil {
		e.CloseAll()
	}
}

// stop returns a channel that closes after the last connection, or nil.
func (d *loopDriver) stop() <-chan struct{} {
	if e := d.engine.Load(); e != nil {
		return e.Stop()
	}
	return nil
}

// OnReadable implements engine.Protocol.
func (c *connection) OnReadable(any) (deadline instant, keep bool) {
	idleUntil, keep := c.Serve()
	return c.service.clock.InstantOf(idleUntil), keep
}

func (c *connection) Serve() (idleUntil time.Time, keep bool) {
	if c.mux == nil {
		if idleUntil, keep = c.serveHTTP1(); c.mux == nil {
			return idleUntil, keep
		}
	}
	return c.mux.serveOnLoop()
}

// serveHTTP1 borrows a session for as long as the connection has a request in progress.
func (c *connection) serveHTTP1() (idleUntil time.Time, keep bool) {
	s := acquireSession(c)
	defer s.release()
	c.announce()
	clock := c.service.clock
	for {
		n, err := c.poll(s.in.space())
		expired := n == 0 && err == nil && clock.exact() >= c.idleUntil
		if expired {
			c.loop.Recheck()
			n, err = c.poll(s.in.space())
		}
		if n == 0 && err == nil && expired && c.refusesSilence() && !s.serveInput(0) {
			return time.Time{}, false
		}
		if n == 0 && (err != nil || expired) {
			c.close()
			return time.Time{}, false
		}
		if n > 0 && !s.serveInput(n) {
			return time.Time{}, false
		}
		c.heedDrain()
		if n == 0 || !c.mayHoldInput() {
			return clock.deadline(c.idleUntil), true
		}
	}
}
