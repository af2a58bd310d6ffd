package prefork

import (
	"context"
	"time"

	"github.com/tinehttp/tine/internal/worker"
)

// A stop has two steps. First the service takes its leave: it fails readiness
// checks and goes on serving, for ShutdownDelay. Then the workers drain.

// groupSignalLag is how much later than a worker the master may act on a signal
// that went to both. Past it the worker drains and is replaced, which loses nothing.
const groupSignalLag = 250 * time.Millisecond

// shutdownDelay lets the one setting of a *tine.Server hold with or without prefork.
func (p *Prefork) shutdownDelay(routes []route) (longest time.Duration) {
	if p.ShutdownDelay != 0 {
		return p.ShutdownDelay
	}
	for _, r := range routes {
		if field := fieldOf(r.Server, "ShutdownDelay"); field.IsValid() {
			delay, _ := field.Interface().(time.Duration)
			longest = max(longest, delay)
		}
	}
	return longest
}

func (s *supervisor) leaving() bool { return !s.stopAt.IsZero() }

// askedToStop waits only if a balancer may have seen the service ready.
func (s *supervisor) askedToStop() {
	switch {
	case s.leaving() || s.stopping:
	case s.delay == 0 || !s.announced && len(s.current.servingWorkers()) == 0:
		s.stop(nil)
	default:
		s.stopAt = s.now.Add(s.delay)
		s.announceStop()
		s.log.always("stopping: not ready from now on, and closing in %v", s.delay)
		if s.next != nil {
			s.retireAll(s.next)
			s.next = nil
		}
		s.cancelReloads()
	}
}

func (s *supervisor) announceStop() {
	s.host.markStopping()
	s.host.publish(stopping, "stopping")
}

// masterTakesLeave reports whether a signal belongs to a stop that is being delayed,
// as when it went to the whole group. The master's Dismiss then ends the worker.
func (w *workerRun) masterTakesLeave() bool {
	if w.line == nil || w.line.Assignment.Delay == 0 {
		return false
	}
	poll(context.Background(), groupSignalLag, worker.Stopping)
	return worker.Stopping()
}
