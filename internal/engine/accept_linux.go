package engine

import (
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

const (
	acceptsPerTurn = 16
	acceptsAtStop  = 1 << 16 // more than a queue holds, and an end under a flood
	acceptPause    = 20 * time.Millisecond

	// Keep-alive probes find the peers that vanish from a quiet event stream.
	// They start after the default idle timeout, so idle connections send none.
	probeAfterSeconds, probeEverySeconds, probeCount = 150, 15, 4
)

type acceptor struct {
	engine *Engine
	loop   *loop
	report func(error)

	mu     sync.Mutex
	fd     int // -1 once stopped
	paused bool
}

// Listen accepts connections from the listening socket fd until stop is called,
// which takes in those still queued. An engine listens once. When accepting
// fails, as for lack of descriptors, it pauses and calls report off the loop.
func (e *Engine) Listen(fd int, report func(error)) (stop func(), err error) {
	setInheritedOptions(fd)
	l := e.loops[0]
	a := &acceptor{engine: e, loop: l, report: report, fd: fd}
	l.mu.Lock()
	l.acceptor = a
	l.mu.Unlock()
	if err := l.poller.control(unix.EPOLL_CTL_ADD, fd, unix.EPOLLIN|unix.EPOLLET, listenerTag); err != nil {
		return nil, err
	}
	return a.stop, nil
}

// setInheritedOptions spares each connection its own calls to setsockopt. A Unix
// socket refuses the TCP options, and needs none.
func setInheritedOptions(fd int) {
	for _, option := range []struct{ level, name, value int }{
		{unix.IPPROTO_TCP, unix.TCP_NODELAY, 1},
		{unix.IPPROTO_TCP, unix.TCP_KEEPIDLE, probeAfterSeconds},
		{unix.IPPROTO_TCP, unix.TCP_KEEPINTVL, probeEverySeconds},
		{unix.IPPROTO_TCP, unix.TCP_KEEPCNT, probeCount},
		{unix.SOL_SOCKET, unix.SO_KEEPALIVE, 1},
	} {
		_ = unix.SetsockoptInt(fd, option.level, option.name, option.value)
	}
}

func (l *loop) accept() {
	l.mu.Lock()
	a := l.acceptor
	l.mu.Unlock()

	a.mu.Lock()
	defer a.mu.Unlock()
	if a.fd < 0 || a.paused {
		return
	}
	// No new edge comes for the connections that stay in the queue.
	switch more, err := a.take(acceptsPerTurn); {
	case err != nil:
		a.paused = true
		time.AfterFunc(acceptPause, func() { a.resume(err) })
	case more:
		l.enqueue(nil)
	}
}

func (a *acceptor) resume(cause error) {
	a.mu.Lock()
	a.paused = false
	a.mu.Unlock()
	a.loop.enqueue(nil)
	a.report(cause)
}

// take accepts up to limit connections, and reports whether more may be queued.
func (a *acceptor) take(limit int) (more bool, _ error) {
	for range limit {
		fd, peer, errno := acceptNow(a.fd)
		switch errno {
		case 0:
			if err := a.engine.add(fd, peer); err != nil {
				return false, err
			}
		case unix.EAGAIN:
			return false, nil
		case unix.EINTR, unix.ECONNABORTED, unix.EPROTO, unix.ENETDOWN, unix.ENETUNREACH, unix.EHOSTDOWN, unix.EHOSTUNREACH:
			// accept(2): these concern the one connection.
		default:
			return false, os.NewSyscallError("accept4", errno)
		}
	}
	return true, nil
}

func (a *acceptor) stop() {
	a.mu.Lock()
	defer a.mu.Unlock()
	// Closing would not do it: the master's descriptor keeps the registration alive.
	_ = a.loop.poller.control(unix.EPOLL_CTL_DEL, a.fd, 0, listenerTag)
	// The last close of the socket would reset these, with their requests sent.
	_, _ = a.take(acceptsAtStop)
	a.fd = -1
}
