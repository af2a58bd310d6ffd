package engine

import (
	"net"
	"sync"

	"golang.org/x/sys/unix"
)

const batchSize = 128

// A task is something that happened to a connection or, with none, to the listener.
type task struct {
	conn   *Conn
	events uint32
}

type loop struct {
	engine   *Engine
	poller   *poller
	baton    baton
	sweeper  sweeper
	watchdog *watchdog

	// These belong to whoever holds the baton.
	events   [batchSize]unix.EpollEvent
	tasks    []task
	next     int   // index of the first task not begun
	aside    *Conn // set while its OnReadable is in RunAside
	share    share
	volley   volley
	yielding bool
	parked   bool
	ended    bool
	poll     func(uintptr) bool // pollOnce, bound once to spare an allocation

	mu       sync.Mutex
	conns    table
	queue    []task // what epoll will not report
	acceptor *acceptor
	asleep   bool // the queue will not be looked at without a wake-up
	stopping bool
}

func newLoop(e *Engine) (*loop, error) {
	p, err := newPoller()
	if err != nil {
		return nil, err
	}
	l := &loop{engine: e, poller: p}
	l.baton.run, l.poll = l.run, l.pollOnce
	l.share.clock, l.volley.clock = e.clock, e.clock
	l.sweeper.init(e.clock, l.sweep)
	return l, nil
}

// runTasks returns when another goroutine has taken the loop over, or the loop has ended.
func (l *loop) runTasks(r *runner) {
	for l.next < len(l.tasks) || l.nextBatch() {
		switch l.share.step() {
		case passOn:
			if l.baton.pass() {
				return
			}
		case park:
			if !l.share.queueBehindHog() {
				l.yielding = true
				l.await()
			}
		case carryOn:
		}
		t := l.tasks[l.next]
		l.tasks[l.next] = task{}
		l.next++
		if t.conn == nil {
			l.accept()
		} else if t.conn.notify(t.events) && !r.serve(t.conn) {
			return
		}
	}
	l.sweeper.stop()
	l.baton.retire()
	l.poller.close()
	l.engine.loopEnded()
}

// nextBatch reports false when the loop is to end.
func (l *loop) nextBatch() bool {
	l.tasks, l.next = l.tasks[:0], 0
	for l.share.crowded {
		if l.pollOnce(0) {
			return !l.ended
		}
		l.share.queueBehindHog()
	}
	l.await()
	return !l.ended
}

func (l *loop) await() {
	l.parked = false
	l.poller.await(l.poll)
	if l.parked {
		l.watchdog.arm() // a task may wake a handler that then computes
		l.share.unparked()
	}
}

// pollOnce gathers tasks. If it reports false, the goroutine parks until the
// poller has a new event.
func (l *loop) pollOnce(uintptr) bool {
	if l.yielding {
		l.yielding, l.parked = false, true
		l.poller.wake()
		return false
	}
	if l.next < len(l.tasks) {
		return true
	}
	events := l.poller.ready(l.events[:])
	if len(events) == 0 && !l.parked {
		l.volley.await(func() bool {
			events = l.poller.ready(l.events[:])
			return len(events) > 0
		})
	}

	l.mu.Lock()
	defer l.mu.Unlock()
	for i := range events {
		if tag := tagOf(&events[i]); tag == listenerTag {
			l.tasks = append(l.tasks, task{})
		} else if c := l.conns.find(tag); c != nil {
			l.tasks = append(l.tasks, task{c, events[i].Events})
		}
	}
	l.tasks = append(l.tasks, l.queue...)
	clear(l.queue)
	l.queue = l.queue[:0]
	l.volley.observe(l.tasks)

	if len(l.tasks) == 0 && len(events) == batchSize {
		l.poller.wake() // all were stale, and those behind them bring no new edge
	}
	l.ended = l.stopping && l.conns.len() == 0
	l.asleep = len(l.tasks) == 0 && !l.ended
	l.parked = l.parked || l.asleep
	return !l.asleep
}

// enqueue has the loop visit c, or the listener if c is nil, after the events
// that are ready now.
func (l *loop) enqueue(c *Conn) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.queue = append(l.queue, task{conn: c})
	l.wakeLocked()
}

// wakeLocked never touches a closed poller, since an ended loop is not asleep.
func (l *loop) wakeLocked() {
	if l.asleep {
		l.asleep = false
		l.poller.wake()
	}
}

func (l *loop) add(c *Conn) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.stopping {
		return net.ErrClosed
	}
	c.tag = l.conns.add(c)
	l.queue = append(l.queue, task{conn: c})
	l.wakeLocked()
	return nil
}

func (l *loop) remove(c *Conn) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.conns.remove(c.tag); l.conns.len() == 0 {
		l.sweeper.cancel()
	}
	if l.stopping {
		l.wakeLocked()
	}
}

func (l *loop) snapshot() []*Conn {
	l.mu.Lock()
	defer l.mu.Unlock()
	conns := make([]*Conn, 0, l.conns.len())
	for c := range l.conns.all() {
		conns = append(conns, c)
	}
	return conns
}

func (l *loop) stop() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.stopping = true
	l.wakeLocked()
}
