package engine

import (
	"net"
	"sync"
	"sync/atomic"

	"github.com/tinehttp/tine/internal/limit"
	"golang.org/x/sys/unix"
)

// Conn is a connection on a loop, and a net.Conn. It is never reused, so a late call on a
// closed one fails and cannot reach another client. Any goroutine may call its methods,
// except where they say otherwise.
//
// Each idle connection costs one, so its fields are in an order that needs no padding.
type Conn struct {
	loop      *loop
	protocol  Protocol
	runner    *runner // of the goroutine that is in OnReadable
	tag       tag
	idleUntil atomic.Int64

	// mu is held across each system call, so fd cannot be closed under one.
	mu       sync.Mutex
	extra    *extra // nil while it would be empty
	fd       int32  // -1 once closed
	spent    uint32 // of the quantum
	call     callState
	readable bool // a read might not end in EAGAIN
	flags    connFlags
	input    uint8 // one more than the index of what the loop has read ahead; zero for nothing

	pending uint16 // the events of its task, or zero; it belongs to the holder of the baton

	peerPort uint16
	peerIP   [16]byte
}

// A callState says whether a method of the Protocol is running.
type callState uint8

const (
	idle callState = iota
	inCall
	callAgain // in a call, and visited since it began
)

type connFlags uint8

const (
	watchesInput connFlags = 1 << iota // c is in epoll; one that is over in a single call never is
	watchesOutput
	closeFollows // see HoldUntilClose
	hungUp
	urgent // the peer has sent TCP urgent data
	peerIs4
	peerIs6
)

// extra is the part of a Conn that an ordinary idle one does without. Conn.mu guards it.
type extra struct {
	waiters       *waiter
	readDeadline  limit.Instant
	writeDeadline limit.Instant
	onHangup      func()
	detached      net.Conn
	zone          string // of the peer's address
	unsent        []byte // for Protocol.OnUnsent

	writing    bool // a write has let go of Conn.mu before its end
	inSendfile bool // which then closes the descriptor in the place of Close
	visited    bool // since that sendfile began
}

var extras = sync.Pool{New: func() any { return new(extra) }}

func (c *Conn) needExtra() *extra {
	if c.extra == nil {
		c.extra = extras.Get().(*extra)
	}
	return c.extra
}

// trimExtra gives c.extra back if it is empty.
func (c *Conn) trimExtra() {
	x := c.extra
	hasDeadline := x.readDeadline != 0 || x.writeDeadline != 0
	hasWrite := x.writing || x.unsent != nil
	if hasDeadline || hasWrite || x.waiters != nil || x.onHangup != nil || x.detached != nil || x.zone != "" {
		return
	}
	c.extra = nil
	extras.Put(x)
}

// Wake has OnReadable called once more.
func (c *Conn) Wake() { c.loop.enqueue(c) }

// visit records the pending events and renews the quantum. It reports whether the caller
// is to call OnReadable, and then release or end.
func (c *Conn) visit() (call bool) {
	events := c.pending
	c.pending = 0
	c.mu.Lock()
	if events != queued || c.input == 0 || c.call != idle || c.extra != nil {
		return c.visitAndUnlock(events)
	}
	c.spent = 0
	c.call = inCall
	c.mu.Unlock()
	return true
}

// visitAndUnlock is the rest of visit for all but an idle connection whose input has been read ahead.
func (c *Conn) visitAndUnlock(events uint16) (call bool) {
	if events&(unix.EPOLLIN|hangupEvents) != 0 {
		c.spent = 0
		c.readable = true
	}
	c.spent = min(c.spent, minTransfer) // only new input can show that a transfer is over
	if events&unix.EPOLLPRI != 0 {
		c.flags |= urgent
	}
	if events == queued|unix.EPOLLOUT && (c.extra == nil || !c.extra.writing) {
		c.unwatchOutput()
	}
	if c.extra != nil {
		c.extra.visited = true
		c.wakeWaiters()
	}
	switch {
	case c.call != idle:
		c.call = callAgain
	case c.extra != nil && c.extra.unsent != nil:
		c.call = inCall
		go c.sendUnsent(c.extra.unsent)
		c.extra.unsent = nil
	default:
		c.call = inCall
		call = true
	}
	if events&hangupEvents != 0 {
		c.hangUpAndUnlock()
	} else {
		c.mu.Unlock()
	}
	return call
}

// release follows a call to OnReadable that is not the last.
func (c *Conn) release(deadline limit.Instant) {
	c.mu.Lock()
	if c.flags&watchesInput == 0 {
		c.watchInput()
	}
	if c.extra != nil {
		c.trimExtra()
	}
	again := c.call == callAgain || c.mayHaveInput() || c.fd < 0
	c.call = idle
	if int64(deadline) != c.idleUntil.Load() {
		c.idleUntil.Store(int64(deadline))
	}
	c.mu.Unlock()
	if again {
		c.loop.enqueue(c)
	} else {
		c.loop.sweeper.cover(deadline)
	}
}

// end follows the last call to OnReadable.
func (c *Conn) end() {
	_ = c.close() // the protocol may have done so
	c.loop.remove(c)
}

// watchInput registers c with epoll, before the first wait for it. If the kernel has no
// room for that, c is shut down, so that the wait ends at once.
func (c *Conn) watchInput() {
	if c.flags&watchesInput != 0 || c.fd < 0 {
		return
	}
	c.flags |= watchesInput
	if c.loop.poller.control(unix.EPOLL_CTL_ADD, int(c.fd), inputEvents, c.tag) != nil {
		_ = unix.Shutdown(int(c.fd), unix.SHUT_RDWR)
		c.readable = true
		c.flags |= hungUp
		c.wakeWaiters()
	}
}

// watchOutput comes before a wait for room. It stays in force until it has caused an event
// that nobody waited for, so the writes of a long response need it once.
func (c *Conn) watchOutput() error {
	if c.flags&watchesOutput != 0 {
		return nil
	}
	op := unix.EPOLL_CTL_MOD
	if c.flags&watchesInput == 0 {
		op = unix.EPOLL_CTL_ADD
	}
	err := c.loop.poller.control(op, int(c.fd), inputEvents|unix.EPOLLOUT, c.tag)
	if err == nil {
		c.flags |= watchesInput | watchesOutput
	}
	return err
}

func (c *Conn) unwatchOutput() {
	if c.flags&watchesOutput != 0 && c.fd >= 0 {
		c.flags &^= watchesOutput
		_ = c.loop.poller.control(unix.EPOLL_CTL_MOD, int(c.fd), inputEvents, c.tag) // at worst, needless events
	}
}

// WatchHangup has f called once, at the latest when the peer has stopped sending or the
// connection is closed. f must not block. A nil f ends the watch.
func (c *Conn) WatchHangup(f func()) {
	c.mu.Lock()
	if f != nil {
		c.needExtra().onHangup = f
		c.watchInput()
	} else if c.extra != nil {
		c.extra.onHangup = nil
	}
	if c.flags&hungUp != 0 {
		c.hangUpAndUnlock()
	} else {
		c.mu.Unlock()
	}
}

func (c *Conn) hangUpAndUnlock() {
	c.flags |= hungUp
	var f func()
	if c.extra != nil {
		f = c.extra.onHangup
		c.extra.onHangup = nil
	}
	c.mu.Unlock()
	if f != nil {
		f()
	}
}
