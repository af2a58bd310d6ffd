package client

import (
	"context"
	"errors"
	"fmt"
	"math"
	"sync"
	"sync/atomic"
	"time"
)

// An instant is a reading of the monotonic clock.
type instant = time.Duration

const (
	never instant = math.MaxInt64
	// forever stands for no limit, and can be added to an instant.
	forever = 100 * 365 * 24 * time.Hour

	// cancelDelay is the longest that an exchange runs before its context is watched.
	cancelDelay = 5 * time.Millisecond
	// nudgeDelay is about the longest that a volley waits for an event that it may have missed.
	nudgeDelay = 50 * time.Millisecond
)

var epoch = time.Now()

func now() instant { return time.Since(epoch) }

// A guard closes a connection whose exchange is cancelled or out of time.
//
// Socket deadlines would cost timer operations for each request, and context.AfterFunc
// allocates. So an exchange only notes its limits, and leaves the alarm set when it
// ends. When the alarm rings, its goroutine watches whichever exchange is then under
// way. Most are over before anything has looked at them.
type guard struct {
	conn            *conn
	readBy, writeBy atomic.Int64 // instants; never, unless a read or a write waits
	uploading       atomic.Bool  // the server may rightly be silent
	blind           atomic.Bool  // a volley waits, unchecked

	mu         sync.Mutex
	ctx        context.Context // nil between exchanges
	deadline   instant
	cause      error // why the connection was closed
	alarm, nap *time.Timer
	alarmAt    instant
	watched    bool // the alarm has rung during this exchange
	watching   bool // its goroutine runs
	ended      chan struct{}
	closed     chan struct{} // closed when cause is set
}

func (g *guard) init(c *conn) {
	g.conn, g.alarmAt, g.ended = c, never, make(chan struct{}, 1)
	g.closed = make(chan struct{})
	g.alarm, g.nap = time.AfterFunc(forever, g.watch), time.NewTimer(forever)
}

// patience is the least time from now on in which a new limit can pass.
func (g *guard) patience() time.Duration {
	return min(g.conn.timeouts.read, g.conn.timeouts.write)
}

func (g *guard) begin(k *call, start instant) {
	delay := nudgeDelay
	// Asking for Done would make a new context allocate its channel.
	if k.ctx != context.Background() {
		delay = cancelDelay
	}
	g.readBy.Store(int64(never))
	g.writeBy.Store(int64(never))
	g.mu.Lock()
	g.ctx, g.deadline, g.conn.timeouts = k.ctx, k.deadline, k.timeouts
	if due := min(k.deadline, start+min(delay, g.patience())); due < g.alarmAt {
		g.alarmAt = due
		g.alarm.Reset(due - start)
	}
	g.mu.Unlock()
}

// keepReadLimit makes the limit on the head that of the rest of the exchange. The
// guard already wakes by then, unless the response has overtaken an upload.
func (g *guard) keepReadLimit() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.deadline = min(g.deadline, instant(g.readBy.Load()), now()+g.conn.timeouts.read)
}

// end returns why the exchange was cut short, if it was.
func (g *guard) end() error {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.ctx = nil; g.watched {
		g.watched = false
		signal(g.ended)
	}
	return g.cause
}

// signal leaves one token in a channel that has room for one.
func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// clearSignal takes any token out of such a channel.
func clearSignal(c chan struct{}) {
	select {
	case <-c:
	default:
	}
}

func (g *guard) watch() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.alarmAt, g.watched = never, g.ctx != nil; g.watching {
		return
	}
	g.watching = true
	for first := true; g.watched && g.cause == nil; first = false {
		// The alarm was mostly set by an earlier exchange, and this one is about to end unaided.
		nap := g.patience()
		if first {
			nap = min(nap, cancelDelay)
		} else if g.blind.CompareAndSwap(true, false) {
			_ = g.conn.raw.SetReadDeadline(time.Unix(1, 0)) // fails only if closed
		}
		switch left := g.timeLeft(); {
		case g.ctx.Err() != nil:
			g.interrupt(contextError(g.ctx))
		case left <= 0:
			g.interrupt(ErrTimeout)
		default:
			g.sleep(min(left, nap))
		}
	}
	g.watching = false
}

func (g *guard) interrupt(cause error) {
	if g.writeBy.Load() != int64(never) {
		cause = earlierStep{StepWrite, cause}
	}
	g.abortLocked(cause)
}

func (g *guard) timeLeft() time.Duration {
	due := min(g.deadline, instant(g.writeBy.Load()))
	if !g.uploading.Load() {
		due = min(due, instant(g.readBy.Load()))
	}
	if due == never {
		return forever
	}
	return due - now()
}

// sleep unlocks g until something may have changed.
func (g *guard) sleep(d time.Duration) {
	done := g.ctx.Done()
	g.nap.Reset(d)
	g.mu.Unlock()
	select {
	case <-done:
	case <-g.ended:
	case <-g.nap.C:
	}
	g.mu.Lock()
	g.nap.Stop()
}

// beginBlind reports whether the alarm is still to ring, and so will nudge a volley.
func (g *guard) beginBlind() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.blind.Store(!g.watched)
	return !g.watched
}

// endBlind undoes a nudge.
func (g *guard) endBlind() {
	if !g.blind.CompareAndSwap(true, false) {
		g.mu.Lock()
		defer g.mu.Unlock()
		_ = g.conn.raw.SetReadDeadline(time.Time{}) // fails only if closed
	}
}

// abort closes the connection, which ends any read or write. The first cause stands.
func (g *guard) abort(cause error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.abortLocked(cause)
}

func (g *guard) abortLocked(cause error) {
	if g.cause == nil {
		g.conn.cut()
		g.resign(cause)
	}
}

// retire is abort for a connection that is between exchanges, and so can end in order.
func (g *guard) retire(cause error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.cause == nil {
		g.conn.hangUp()
		g.resign(cause)
	}
}

// letGo leaves the connection open and out of its pool, unless it is closed already.
func (g *guard) letGo() (ok bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if ok = g.cause == nil; ok {
		g.resign(errHandedOver)
	}
	return ok
}

func (g *guard) resign(cause error) {
	g.cause = cause
	close(g.closed)
	g.alarm.Stop()
	g.conn.pool.vacate()
}

// contextError matches both the error of an ended context and its cause.
func contextError(ctx context.Context) error {
	err, cause := ctx.Err(), context.Cause(ctx)
	if cause == nil || errors.Is(err, cause) {
		return err
	}
	return fmt.Errorf("%w: %w", err, cause)
}
