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
	ops   [groupSize]uring.Op
	conns [groupSize]*Conn
	each  [groupSize]input
}

// readAhead reads for those of a group's connections that are idle and have input. The
// others read for themselves, as does one whose place in the group has its input still in use.
func (l *loop) readAhead(group []*Conn) {
	in := &l.inputs
	n := 0
	for i, c := range group {
		if c.pending != queued|unix.EPOLLIN || in.each[i].inUse.Load() {
			continue
		}
		c.mu.Lock()
		if c.fd < 0 || c.call != idle || c.input != 0 || c.spent >= minTransfer {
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

// keepInput follows a read by readAhead, which has dealt with the event.
func (c *Conn) keepInput(read *uring.Op) {
	c.pending = queued
	c.spent = 0
	if read.Errno == unix.EAGAIN {
		c.input = 0
		c.readable = false
		return
	}
	c.readable = c.mayHaveMore(read.N, inputSize)
	in := &c.loop.inputs.each[c.input-1]
	in.inUse.Store(true)
	in.unread = read.Buf[:read.N]
	in.errno = read.Errno
}

// takeInput is TryRead while c has an input. The caller holds c.mu.
func (c *Conn) takeInput(p []byte) (n int, err error) {
	in := &c.loop.inputs.each[c.input-1]
	n = copy(p, in.unread)
	in.unread = in.unread[n:]
	c.spend(n)
	if n == 0 {
		err = readError(in.errno)
	}
	if len(in.unread) == 0 {
		c.input = 0
		in.inUse.Store(false)
	}
	return n, err
}

// takeAllInput returns a copy of what has been read ahead and not taken, or nil. The caller
// holds c.mu.
func (c *Conn) takeAllInput() []byte {
	if c.input == 0 {
		return nil
	}
	rest := make([]byte, len(c.loop.inputs.each[c.input-1].unread))
	_, _ = c.takeInput(rest) // the socket shows its end again
	return rest
}
