package engine

import (
	"sync/atomic"

	"github.com/tinehttp/tine/internal/uring"
	"golang.org/x/sys/unix"
)

// inputSize holds a browser's request with a small body.
const inputSize = 8 << 10

// An input is the result of a read that the loop has made for a connection. It stays with
// that connection, under its lock, until all of it has been taken or the socket is closed.
type input struct {
	inUse  atomic.Bool
	unread []byte // empty for an error or the end of the input
	errno  unix.Errno
	buf    [inputSize]byte
}

// inputs is what a loop needs to read ahead. All but each belongs to the holder of the baton.
type inputs struct {
	firstReads firstReads
	ops        [groupSize]uring.Op
	conns      [groupSize]*Conn
	each       [groupSize]input
}

// readAhead reads for those of a group's connections that are idle and have input. The
// others read for themselves, as does one whose place in the group has its input still in use.
func (l *loop) readAhead(group []*Conn) {
	in := &l.inputs
	n := 0
	for i, c := range group {
		if c.pending&^unix.EPOLLIN != queued || in.each[i].inUse.Load() {
			continue
		}
		c.mu.Lock()
		if !c.wantsReadAhead() {
			c.mu.Unlock()
			continue
		}
		c.input = uint8(i + 1)
		in.conns[n] = c
		in.ops[n] = uring.Op{FD: c.fd, Buf: in.each[i].buf[:]}
		n++
	}
	l.io.receive(in.ops[:n])
	for i, c := range in.conns[:n] {
		in.conns[i] = nil
		c.keepInput(&in.ops[i])
		c.mu.Unlock()
	}
}

// wantsReadAhead is for a task that has no event but input. The caller holds c.mu.
func (c *Conn) wantsReadAhead() bool {
	switch {
	case c.fd < 0, c.call != idle, c.input != 0, c.spent >= minTransfer:
		return false
	case c.isNew():
		c.readable = c.loop.inputs.firstReads.worthTrying()
		return c.readable
	}
	return c.pending&unix.EPOLLIN != 0
}

// isNew reports whether an idle connection has had no call yet.
func (c *Conn) isNew() bool { return c.flags&watchesInput == 0 }

// keepInput follows a read by readAhead, which has dealt with the event.
func (c *Conn) keepInput(read *uring.Op) {
	c.pending = queued
	c.spent = 0
	if c.isNew() {
		c.loop.inputs.firstReads.note(read.Errno != unix.EAGAIN)
	}
	if read.Errno == unix.EAGAIN {
		c.input = 0
		c.readable = false
		return
	}
	c.readable = c.mayHaveMore(read.N, inputSize)
	in := c.heldInput()
	in.inUse.Store(true)
	in.unread = read.Buf[:read.N]
	in.errno = read.Errno
}

// heldInput is for a connection that has one. The caller holds c.mu.
func (c *Conn) heldInput() *input { return &c.loop.inputs.each[c.input-1] }

// takeInput is TryRead while c has an input. The caller holds c.mu.
func (c *Conn) takeInput(p []byte) (n int, err error) {
	in := c.heldInput()
	n = copy(p, in.unread)
	in.unread = in.unread[n:]
	c.spend(n)
	if n == 0 {
		err = readError(in.errno)
	}
	if len(in.unread) == 0 {
		c.dropInput()
	}
	return n, err
}

// dropInput gives the loop back the input of c, if it has one. The caller holds c.mu.
func (c *Conn) dropInput() {
	if c.input != 0 {
		c.heldInput().inUse.Store(false)
		c.input = 0
	}
}

// firstReads learns whether clients' first bytes are there by the time of the accept. If so,
// a read at once can spare a short connection epoll altogether. If not, it is wasted.
type firstReads struct{ misses uint }

// After minMisses reads in a row have found nothing, only one in retryEvery is tried.
const minMisses, retryEvery = 8, 16

func (f *firstReads) worthTrying() bool {
	if f.misses < minMisses || f.misses%retryEvery == 0 {
		return true
	}
	f.misses++
	return false
}

func (f *firstReads) note(found bool) {
	f.misses++
	if found {
		f.misses = 0
	}
}
