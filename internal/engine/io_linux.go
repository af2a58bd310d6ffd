package engine

import (
	"io"
	"net"
	"os"
	"sync"
	"time"

	"github.com/tinehttp/tine/internal/limit"
	"golang.org/x/sys/unix"
)

// maxBurst is how many reads and writes a connection gets before it waits for
// the loop to come round. A peer that never pauses would otherwise keep the P.
const maxBurst = 16

// TryRead reads what has arrived. It returns 0 and no error if nothing has, and
// ignores the deadline.
func (c *Conn) TryRead(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.tryRead(p)
}

// Recheck makes the next read ask the socket. It comes before giving up on a peer:
// a busy loop may not have got to the event for input that came in time.
func (c *Conn) Recheck() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.readable, c.burst = true, 0
}

func (c *Conn) tryRead(p []byte) (int, error) {
	if c.fd < 0 {
		return 0, net.ErrClosed
	}
	if !c.readable || c.burst >= maxBurst {
		return 0, nil
	}
	c.burst++
	n, errno := receive(c.fd, p)
	switch {
	case errno == unix.EAGAIN:
		c.readable = false
		return 0, nil
	case errno != 0:
		return 0, os.NewSyscallError("read", errno)
	case n == 0:
		return 0, io.EOF
	}
	// A short read has emptied the socket, which saves the read that would end in
	// EAGAIN. An end of input that came in the same event is still to be read, and
	// a read stops at an urgent mark with more behind it.
	c.readable = n == len(p) || c.hungUp || c.urgent
	return n, nil
}

// TryWrite writes head and then tail, as far as that goes without waiting. They
// may not both be empty. It ignores the deadline.
func (c *Conn) TryWrite(head, tail []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.tryWrite(head, tail)
}

func (c *Conn) tryWrite(head, tail []byte) (int, error) {
	if c.fd < 0 {
		return 0, net.ErrClosed
	}
	if c.burst >= maxBurst {
		return 0, nil
	}
	c.burst++
	switch n, errno := send(c.fd, head, tail, c.closing); errno {
	case 0:
		return n, nil
	case unix.EAGAIN:
		return 0, nil
	default:
		return 0, os.NewSyscallError("write", errno)
	}
}

// HoldUntilClose promises that Close or CloseWrite follows the next writes, so that
// their last bytes and the FIN can share a packet.
func (c *Conn) HoldUntilClose() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.closing = true
}

// Read waits for input. Within OnReadable it needs BeginBlocking.
func (c *Conn) Read(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.passed(c.readDeadline) {
		return 0, os.ErrDeadlineExceeded
	}
	for late := false; len(p) > 0; {
		if n, err := c.tryRead(p); n > 0 || err != nil {
			return n, err
		}
		if late {
			return 0, os.ErrDeadlineExceeded
		}
		c.await(c.readDeadline)
		if late = c.passed(c.readDeadline); late {
			c.readable, c.burst = true, 0 // as in Recheck
		}
	}
	return 0, nil
}

// Write waits until the socket has taken all of p. Within OnReadable it needs
// BeginBlocking. It can be called again after a timeout.
func (c *Conn) Write(p []byte) (written int, err error) {
	if len(p) == 0 {
		return 0, nil
	}
	err = c.writeWith(func() (moved, done bool, _ error) {
		n, err := c.tryWrite(p[written:], nil)
		written += n
		return n > 0, written == len(p), err
	})
	return written, err
}

// writeWith calls try with c.mu held until it is done or fails, and waits for room between.
func (c *Conn) writeWith(try func() (moved, done bool, _ error)) (err error) {
	c.writing.Lock()
	defer c.writing.Unlock()
	c.mu.Lock()
	defer c.mu.Unlock()
	watching := false
	for moved, done := false, false; !done && err == nil; {
		if c.passed(c.writeDeadline) {
			err = os.ErrDeadlineExceeded
		} else if moved, done, err = try(); !moved && err == nil {
			if !watching && c.burst < maxBurst {
				watching, err = true, c.askFor(inputEvents|unix.EPOLLOUT)
				continue
			}
			c.await(c.writeDeadline)
		}
	}
	if watching && c.fd >= 0 {
		_ = c.askFor(inputEvents) // at worst, needless events
	}
	return err
}

func (c *Conn) askFor(events uint32) error {
	c.watch()
	return c.loop.poller.control(unix.EPOLL_CTL_MOD, int(c.fd), events, c.tag)
}

func (c *Conn) passed(deadline limit.Instant) bool {
	return deadline != 0 && deadline <= c.loop.engine.clock.Now()
}

// SetDeadline sets both deadlines, as net.Conn describes.
func (c *Conn) SetDeadline(t time.Time) error {
	if err := c.SetReadDeadline(t); err != nil {
		return err
	}
	return c.SetWriteDeadline(t)
}

// SetReadDeadline bounds Read, as net.Conn describes.
func (c *Conn) SetReadDeadline(t time.Time) error { return c.setDeadline(&c.readDeadline, t) }

// SetWriteDeadline bounds Write, as net.Conn describes.
func (c *Conn) SetWriteDeadline(t time.Time) error { return c.setDeadline(&c.writeDeadline, t) }

func (c *Conn) setDeadline(deadline *limit.Instant, t time.Time) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.fd < 0 {
		return net.ErrClosed
	}
	*deadline = c.loop.engine.clock.InstantOf(t)
	c.wakeWaiters()
	return nil
}

// A waiter is a goroutine that is parked in Read or Write.
type waiter struct {
	woken chan struct{}
	timer *time.Timer
	next  *waiter
}

var waiters = sync.Pool{New: func() any {
	w := &waiter{woken: make(chan struct{}, 1)}
	w.timer = time.AfterFunc(time.Hour, w.wake)
	w.timer.Stop()
	return w
}}

func (w *waiter) wake() {
	select {
	case w.woken <- struct{}{}:
	default:
	}
}

func (c *Conn) wakeWaiters() {
	for w := c.waiters; w != nil; w = w.next {
		w.wake()
	}
}

// await lets go of c.mu until something may have changed. It can return early.
func (c *Conn) await(deadline limit.Instant) {
	w := waiters.Get().(*waiter)
	w.next, c.waiters = c.waiters, w
	c.watch()
	exhausted := c.burst >= maxBurst
	c.mu.Unlock()

	if exhausted {
		c.loop.enqueue(c)
	}
	if deadline != 0 {
		w.timer.Reset(time.Duration(deadline - c.loop.engine.clock.Now()))
	}
	c.loop.baton.handOver()
	<-w.woken
	w.timer.Stop()

	c.mu.Lock()
	link := &c.waiters
	for *link != w {
		link = &(*link).next
	}
	*link, w.next = w.next, nil
	waiters.Put(w)
}
