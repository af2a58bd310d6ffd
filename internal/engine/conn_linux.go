package engine

import (
	"net"
	"net/netip"
	"os"
	"sync"
	"sync/atomic"

	"github.com/tinehttp/tine/internal/limit"
	"github.com/tinehttp/tine/internal/socket"
	"golang.org/x/sys/unix"
)

// Conn is a connection on a loop, and a net.Conn. It is never reused, so a late
// call on a closed one fails and cannot reach another client.
//
// Each idle connection costs one, so its fields are in an order that needs no padding.
type Conn struct {
	tag      tag
	loop     *loop
	protocol Protocol

	runner *runner // of the goroutine that is in OnReadable

	// These are guarded by mu.
	watched    bool // by epoll; a connection that is over in one call never is
	closing    bool
	serving    bool
	serveAgain bool
	readable   bool // a read might not end in EAGAIN
	hungUp     bool
	urgent     bool  // the peer has sent TCP urgent data
	visited    bool  // by the loop, since the last sendfile began
	burst      uint8 // reads and writes since the loop last came by

	peerPort uint16

	// mu is held across each system call, so fd cannot be closed under one.
	mu            sync.Mutex
	fd            int32 // -1 once closed
	waiters       *waiter
	idleUntil     atomic.Int64
	readDeadline  limit.Instant
	writeDeadline limit.Instant
	onHangup      func()

	writing  sync.Mutex // for all of a Write
	detached atomic.Pointer[net.Conn]
	peerIP   netip.Addr
}

// Wake has OnReadable called once more. Any goroutine may call it.
func (c *Conn) Wake() { c.loop.enqueue(c) }

// notify records events, and reports whether the caller is to call OnReadable.
func (c *Conn) notify(events uint32) (serve bool) {
	c.mu.Lock()
	c.burst, c.visited = 0, true
	c.readable = c.readable || events&(unix.EPOLLIN|hangupEvents) != 0
	c.urgent = c.urgent || events&unix.EPOLLPRI != 0
	c.wakeWaiters()
	serve = !c.serving
	c.serving, c.serveAgain = true, !serve
	if events&hangupEvents != 0 {
		c.hangUpAndUnlock()
	} else {
		c.mu.Unlock()
	}
	return serve
}

// release ends a call to OnReadable that is not the last.
func (c *Conn) release(deadline limit.Instant) {
	c.mu.Lock()
	c.watch()
	again := c.serveAgain || c.readable || c.fd < 0
	c.serving = false
	c.idleUntil.Store(int64(deadline))
	c.mu.Unlock()
	if again {
		c.loop.enqueue(c)
	} else {
		c.loop.sweeper.cover(deadline)
	}
}

// watch registers c with epoll, before the first wait for it. If the kernel has no
// room for that, c is shut down, so that the wait ends at once.
func (c *Conn) watch() {
	if c.watched || c.fd < 0 {
		return
	}
	if c.watched = true; c.loop.poller.control(unix.EPOLL_CTL_ADD, int(c.fd), inputEvents, c.tag) != nil {
		_ = unix.Shutdown(int(c.fd), unix.SHUT_RDWR)
		c.readable, c.hungUp = true, true
		c.wakeWaiters()
	}
}

// WatchHangup has f called once, at the latest when the peer has stopped sending
// or the connection is closed. It must not block. A nil f ends the watch.
func (c *Conn) WatchHangup(f func()) {
	c.mu.Lock()
	c.onHangup = f
	if c.watch(); c.hungUp {
		c.hangUpAndUnlock()
	} else {
		c.mu.Unlock()
	}
}

func (c *Conn) hangUpAndUnlock() {
	f := c.onHangup
	c.hungUp, c.onHangup = true, nil
	c.mu.Unlock()
	if f != nil {
		f()
	}
}

// Close closes the socket at once, also after Detach. Any goroutine may call it.
func (c *Conn) Close() error {
	if conn := c.detached.Load(); conn != nil {
		return (*conn).Close()
	}
	return c.close()
}

func (c *Conn) close() error {
	fd, err := c.surrender(false)
	if err != nil {
		return err
	}
	// Closing also leaves epoll. If a forked child delays that, the tag is stale.
	return os.NewSyscallError("close", closeNow(fd))
}

// Detach moves the socket off the loop into an ordinary connection, and closes c.
// If it fails, the socket is closed too.
func (c *Conn) Detach() (net.Conn, error) {
	fd, err := c.surrender(true)
	if err != nil {
		return nil, err
	}
	file := os.NewFile(uintptr(fd), "socket")
	defer file.Close()
	conn, err := net.FileConn(file)
	if err == nil {
		c.detached.Store(&conn)
	}
	return conn, err
}

// surrender marks c closed and passes its descriptor to the caller.
func (c *Conn) surrender(deregister bool) (int, error) {
	c.mu.Lock()
	fd, serving := int(c.fd), c.serving
	if fd < 0 {
		c.mu.Unlock()
		return -1, net.ErrClosed
	}
	if c.closing { // a close over unread input would drop what is being held
		shutdownNow(fd)
	}
	if deregister && c.watched {
		_ = c.loop.poller.control(unix.EPOLL_CTL_DEL, fd, 0, c.tag) // it is registered
	}
	c.fd = -1
	c.wakeWaiters()
	c.hangUpAndUnlock()
	if !serving {
		c.loop.enqueue(c)
	}
	return fd, nil
}

// control runs a system call on the descriptor, unless it is closed.
func (c *Conn) control(name string, call func(fd int) error) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.fd < 0 {
		return net.ErrClosed
	}
	return os.NewSyscallError(name, call(int(c.fd)))
}

// Control is as on a syscall.RawConn. f must not block.
func (c *Conn) Control(f func(fd uintptr)) error {
	return c.control("", func(fd int) error { f(uintptr(fd)); return nil })
}

// CloseWrite tells the peer that nothing more will be sent.
func (c *Conn) CloseWrite() error {
	return c.control("shutdown", func(fd int) error {
		c.closing = false
		return unix.Shutdown(fd, unix.SHUT_WR)
	})
}

// SetLinger is as on a *net.TCPConn: with zero, Close resets the connection.
func (c *Conn) SetLinger(seconds int) error {
	var linger unix.Linger
	if seconds >= 0 {
		linger = unix.Linger{Onoff: 1, Linger: int32(seconds)}
	}
	return c.control("setsockopt", func(fd int) error {
		return unix.SetsockoptLinger(fd, unix.SOL_SOCKET, unix.SO_LINGER, &linger)
	})
}

// RemoteAddr returns a new copy of the peer's address.
func (c *Conn) RemoteAddr() net.Addr {
	if c.peerIP.IsValid() {
		return net.TCPAddrFromAddrPort(netip.AddrPortFrom(c.peerIP, c.peerPort))
	}
	return c.address("getpeername", unix.Getpeername)
}

// LocalAddr returns a new copy of this end's address, empty once c is closed.
func (c *Conn) LocalAddr() net.Addr { return c.address("getsockname", unix.Getsockname) }

func (c *Conn) address(name string, get func(fd int) (unix.Sockaddr, error)) net.Addr {
	var addr unix.Sockaddr
	_ = c.control(name, func(fd int) (err error) {
		addr, err = get(fd)
		return err
	})
	return socket.Addr(addr)
}
