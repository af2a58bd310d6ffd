package tine

import (
	"net"
	"os"
	"sync/atomic"
	"time"

	"github.com/tinehttp/tine/internal/http2"
	"github.com/tinehttp/tine/internal/limit"
)

// ConnState is a stage in the life of a connection, for Server.ConnState.
type ConnState int

// A connection starts as StateNew, alternates between StateActive and StateIdle,
// and ends as StateHijacked or StateClosed.
const (
	StateNew ConnState = iota
	StateActive
	StateIdle
	StateHijacked
	StateClosed
)

// String returns the state's name in lower case.
func (s ConnState) String() string {
	names := [...]string{"new", "active", "idle", "hijacked", "closed"}
	if s < 0 || int(s) >= len(names) {
		return "unknown"
	}
	return names[s]
}

// loopConn is what a connection on the event loop offers beyond net.Conn.
type loopConn interface {
	TryRead(p []byte) (int, error)
	TryWrite(head, tail []byte) (int, error)
	SendFile(file *os.File, size int64) (int64, error)
	Recheck()
	Wake()
	HoldUntilClose()
	BeginBlocking()
	EndBlocking()
	WatchHangup(f func())
	Detach() (net.Conn, error)
}

// A connection is what lasts between requests, and so all that an idle one costs.
// Exactly one of loop, portable and stream is set.
type connection struct {
	service  *service
	conn     net.Conn
	loop     loopConn
	portable *portable
	stream   *http2.Stream // in the view that one stream has of its connection
	mux      *multiplexer  // with HTTP/2
	carrier  *carrier      // beneath the server's own TLS

	id        uint64
	requests  uint64
	opened    instant
	idleUntil instant
	secure    bool
	announced bool
	left      bool
	escaped   bool // a RequestCtx that outlives its request refers to it

	askedEarly, wakesEarly bool // see wakeWriterEarly
	status                 connStatus
	sent                   int64
	remote                 atomic.Pointer[net.Addr] // made on first use
}

func (c *connection) init(svc *service, conn net.Conn) {
	c.service, c.conn = svc, conn
	c.id = svc.server.connIDs.Add(1)
	svc.stats.Opened()
	c.opened = svc.clock.coarse()
	c.idleUntil = c.opened + svc.headTimeout
	c.status.set(statusAt(limit.Idle, c.opened))
	svc.shedIfCrowded()
}

// beginBlocking must come before anything that can block, users' code above all.
func (c *connection) beginBlocking() {
	if c.loop != nil {
		c.loop.BeginBlocking()
	}
}

func (c *connection) isBareOnLoop() bool { return c.loop != nil && !c.secure }

// read returns at least one byte, or an error.
func (c *connection) read(p []byte, deadline time.Time) (int, error) {
	return c.readAfter(p, func() { _ = c.conn.SetReadDeadline(deadline) }) // a closed connection fails the read too
}

// readAfter is read under the deadline that arm sets.
func (c *connection) readAfter(p []byte, arm func()) (int, error) {
	if c.portable != nil {
		c.forgetReadDeadline()
		return c.portable.ahead.readAfter(p, arm)
	}
	arm()
	return readSome(c.conn, p)
}

// readSome leaves an error that comes with data for the next read to find again.
func readSome(conn net.Conn, p []byte) (n int, err error) {
	for n == 0 && err == nil && len(p) > 0 {
		if n, err = conn.Read(p); n > 0 {
			return n, nil
		}
	}
	return 0, err
}

// forgetReadDeadline comes with each change to it outside portable.beginWait.
func (c *connection) forgetReadDeadline() {
	if c.portable != nil {
		c.portable.armed.Store(0)
	}
}

// watchHangup has f called when the client goes away. A nil f ends the watch.
// A worker whose grace period is nearly over calls f too.
func (c *connection) watchHangup(f func()) {
	if c.service.worker != nil {
		c.service.requests.set(c, f)
	}
	switch {
	case c.stream != nil:
		c.stream.WatchCancel(f)
	case c.portable != nil:
		c.portable.ahead.watch(f)
	default:
		c.loop.WatchHangup(f)
	}
}

func (c *connection) remoteAddr() net.Addr {
	if c.stream != nil {
		c = c.mux.connection
	}
	if known := c.remote.Load(); known != nil {
		return *known
	}
	addr := c.conn.RemoteAddr()
	c.remote.Store(&addr)
	return addr
}

func (c *connection) announce() {
	if !c.announced {
		c.announced = true
		if c.secure && c.service.connState != nil { // the hook may do the handshake
			_ = c.conn.SetDeadline(c.service.clock.deadline(c.idleUntil))
		}
		c.report(StateNew)
	}
}

func (c *connection) report(state ConnState) {
	if c.service.connState != nil {
		c.callStateHook(state)
	}
}

func (c *connection) callStateHook(state ConnState) {
	defer func() {
		if value := recover(); value != nil {
			_ = c.logPanic(value) // the connection is none the worse
		}
	}()
	c.beginBlocking()
	c.service.connState(c.conn, state)
}

func (c *connection) close() {
	if c.stream != nil {
		c.stream.Reset(http2.Failed)
		return
	}
	c.conn.Close()
	c.leave(StateClosed)
}

// leave ends the server's part in the connection, once.
func (c *connection) leave(state ConnState) {
	if !c.left {
		c.left = true
		c.service.stats.Closed()
		c.report(state)
	}
}
