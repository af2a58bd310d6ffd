package engine

import (
	"net"
	"net/netip"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/tinehttp/tine/internal/limit"
	"github.com/tinehttp/tine/internal/sched"
	"github.com/tinehttp/tine/internal/socket"
	"golang.org/x/sys/unix"
)

// Protocol is the user's side of one connection.
type Protocol interface {
	// OnReadable is called when the connection is new, has input, is closed, or has been
	// idle until the deadline that the last call returned (never, for zero). It may also be
	// called for no reason. Calls do not overlap, except as RunAside describes. The last is
	// the one that reports false, after which the connection is closed.
	//
	// scratch is from the engine's pool, and is this call's alone until it returns.
	OnReadable(scratch any) (deadline limit.Instant, keep bool)

	// OnUnsent writes rest, which is what the socket has not taken of Conn.QueueWrite, or
	// closes the connection. It runs on a goroutine of its own, between two calls of OnReadable.
	OnUnsent(rest []byte)
}

// Engine is a set of loops that share the connections of one listener.
type Engine struct {
	open    func(*Conn) Protocol
	clock   *limit.Clock
	scratch *sync.Pool
	loops   []*loop
	placed  atomic.Uint32 // connections so far, which go to the loops in turn
	running atomic.Int32
	done    chan struct{}
}

// New starts an engine with one loop for each of procs Ps. It calls open, which
// must not block, for each connection. Deadlines are instants of clock. A goroutine
// takes one item from scratch for as long as it runs a loop, and drops it after a Goexit.
func New(procs int, clock *limit.Clock, scratch *sync.Pool, open func(*Conn) Protocol) (*Engine, error) {
	e := &Engine{open: open, clock: clock, scratch: scratch, done: make(chan struct{})}
	var batons []*sched.Baton
	for range procs {
		l, err := newLoop(e)
		if err != nil {
			for _, l := range e.loops {
				l.close()
			}
			return nil, err
		}
		e.loops = append(e.loops, l)
		batons = append(batons, &l.baton)
	}
	sched.Watch(clock, batons...)
	e.running.Store(int32(procs))
	for _, l := range e.loops {
		go l.run()
	}
	return e, nil
}

// Adopt moves a *net.TCPConn or a *net.UnixConn onto a loop and closes the
// original. If it reports false, conn is still open.
func (e *Engine) Adopt(conn net.Conn) bool {
	if !CanAdopt(conn) {
		return false
	}
	fd, err := socket.Dup(conn.(syscall.Conn))
	if err != nil {
		return false
	}
	dropLingerTime(fd)
	var peer netip.AddrPort
	if addr, ok := conn.RemoteAddr().(*net.TCPAddr); ok {
		peer = addr.AddrPort()
	}
	if e.add(fd, peer) != nil {
		return false
	}
	conn.Close()
	return true
}

// CanAdopt reports whether conn is a bare stream socket. A wrapper that only
// embeds one is not: the loop would go around its Read and Write.
func CanAdopt(conn net.Conn) bool {
	switch conn := conn.(type) {
	case *net.TCPConn:
		return true
	case *net.UnixConn:
		return conn.LocalAddr() != nil && conn.LocalAddr().Network() == "unix"
	}
	return false
}

// add takes over fd, and closes it on failure.
func (e *Engine) add(fd int, peer netip.AddrPort) error {
	l := e.loops[e.placed.Add(1)%uint32(len(e.loops))]
	c := &Conn{loop: l, fd: int32(fd), readable: true}
	c.setPeer(peer)
	c.protocol = e.open(c)
	err := l.add(c)
	if err != nil {
		unix.Close(fd)
	}
	return err
}

// WakeAll has every protocol called once more.
func (e *Engine) WakeAll() {
	for _, l := range e.loops {
		for _, c := range l.snapshot() {
			l.enqueue(c)
		}
	}
}

// Visit calls visit for each connection and its protocol, which may be in OnReadable meanwhile.
func (e *Engine) Visit(visit func(*Conn, Protocol)) {
	for _, l := range e.loops {
		for _, c := range l.snapshot() {
			visit(c, c.protocol)
		}
	}
}

// CloseAll closes every connection.
func (e *Engine) CloseAll() {
	for _, l := range e.loops {
		for _, c := range l.snapshot() {
			_ = c.close() // its protocol may have done so
		}
	}
}

// Stop ends each loop as soon as it has no connection left. The caller has
// stopped listening and adopting. The channel is closed when all have ended.
func (e *Engine) Stop() <-chan struct{} {
	for _, l := range e.loops {
		l.stop()
	}
	return e.done
}

func (e *Engine) loopEnded() {
	if e.running.Add(-1) == 0 {
		close(e.done)
	}
}
