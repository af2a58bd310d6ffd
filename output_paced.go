package tine

import (
	"errors"
	"net"
	"os"
	"time"

	"github.com/tinehttp/tine/internal/limit"
	"github.com/tinehttp/tine/internal/socket"
)

// A client's progress is hard to see: the kernel wakes a writer only when a third
// of the socket's buffer is free, which can be over a megabyte, so a slow reader
// looks like a stalled one. This file tells them apart. A bare socket is tried
// again at short intervals. A wrapper may not survive a timeout, as TLS does not, so
// it gets small writes and their full time, with the kernel set to wake the writer
// early or, if the wrapper hides its socket, with one more try at the end.

const (
	triesPerStall = 16
	wrappedPiece  = 16 << 10
)

// sendPaced waits for the client to take some of p, and returns how much it took.
func (o *output) sendPaced(p []byte) int {
	c, svc := o.c, o.c.service
	isSocket, patience := c.isSocket(), time.Duration(0)
	if !isSocket {
		if p = p[:min(len(p), wrappedPiece)]; !c.wakeWriterEarly() && o.pace.override.Load() == nil {
			patience = svc.pace.stall
		}
	}
	start := svc.clock.coarse()
	watched := o.holdsMuch()
	evictable := watched && o.awaitClient()
	end := start + o.writeTime(isSocket, evictable)
	if end != o.armed || o.pace.override.Load() != nil {
		o.armWrite(end, patience)
	}
	n, err := c.conn.Write(p)
	if err != nil {
		n, err = insist(c.conn, o.extend, p, n, err, patience)
	}
	// A write that ends within the clock's grain, and has no debt to pay, changes nothing.
	if err != nil || o.pace.debt != 0 || svc.clock.coarse() != start {
		o.settleWrite(start, int64(n), err)
	}
	if watched {
		o.heardClient(int64(n))
	}
	return n
}

// writeTime returns how long one write may wait.
func (o *output) writeTime(isSocket, evictable bool) time.Duration {
	rule := o.c.service.pace
	left := max(rule.stall-o.pace.debt, 0)
	switch {
	case !isSocket:
		return left
	case evictable:
		left = min(left, limit.ProgressInterval)
	}
	return min(left, rule.stall/triesPerStall)
}

// armWrite has the next write end at end, or at the handler's own deadline.
func (o *output) armWrite(end instant, patience time.Duration) {
	c := o.c
	o.arming.Lock()
	defer o.arming.Unlock()
	// Deadlines fail only on a closed connection, which fails the write too.
	if own := o.pace.override.Load(); own != nil {
		_ = c.conn.SetWriteDeadline(*own)
		o.armed = 0
		return
	}
	o.armed = end
	_ = c.conn.SetWriteDeadline(c.service.clock.deadline(end))
	if c.carrier != nil {
		c.carrier.ownDeadline(end, patience)
	}
}

// extend moves the write deadline, unless the handler has set its own.
func (o *output) extend(deadline time.Time) bool {
	o.arming.Lock()
	defer o.arming.Unlock()
	return o.pace.override.Load() == nil && o.c.conn.SetWriteDeadline(deadline) == nil
}

// settleWrite accounts for a write that began at start, and keeps its error unless it is worth another try.
func (o *output) settleWrite(start instant, n int64, err error) {
	svc := o.c.service
	if err != nil {
		o.armed = 0
		svc.clock.refresh()
	}
	o.pace.record(svc.pace, svc.clock.coarse()-start, n)
	if err != nil && (!o.c.isSocket() || !o.pace.allows(svc.pace) || !errors.Is(err, os.ErrDeadlineExceeded)) {
		o.err = err
	}
}

// endOverride sends what the handler's own deadline was for, and goes back to the
// pace. The caller does not hold mu.
func (o *output) endOverride() {
	o.mu.Lock()
	defer o.mu.Unlock()
	_ = o.flush() // kept in o.err
	o.pace.dropOverride()
	o.armed = 0
}

// insist takes up a write of p that has ended in n and err. If that is a timeout
// and another try shows that the client has read some, the rest gets patience. extend
// moves the deadline, or reports that it is no longer the server's to move.
func insist(conn net.Conn, extend func(time.Time) bool, p []byte, n int, err error, patience time.Duration) (int, error) {
	for patience > 0 && errors.Is(err, os.ErrDeadlineExceeded) {
		if !extend(time.Now().Add(clockGrain)) {
			moved, err := conn.Write(p[n:]) // the new deadline decides
			return n + moved, err
		}
		moved, again := conn.Write(p[n:])
		if moved == 0 {
			return n, again
		}
		extend(time.Now().Add(patience))
		if n, err = n+moved, again; err != nil {
			moved, err = conn.Write(p[n:])
			n += moved
		}
	}
	return n, err
}

func (c *connection) isSocket() bool {
	switch withoutPreamble(c.conn).(type) {
	case *net.TCPConn, *net.UnixConn:
		return true
	}
	return c.isBareOnLoop()
}

// wakeWriterEarly has the kernel wake a writer after a few kilobytes, from when
// a connection has sent enough to fill a buffer. It reports whether that is so.
func (c *connection) wakeWriterEarly() bool {
	if !c.askedEarly && c.sent >= 2*wrappedPiece {
		c.askedEarly, c.wakesEarly = true, socket.LimitUnsent(bare(c.conn), 2*wrappedPiece)
	}
	return c.wakesEarly
}
