package prefork

import (
	"errors"
	"fmt"
	"slices"
	"syscall"
	"time"

	"github.com/tinehttp/tine/internal/worker"
)

const (
	// muteDelay is how long a program that says nothing must run to count as serving.
	muteDelay = time.Second
	// dumpTime is what a hung worker gets to print its stacks.
	dumpTime = 2 * time.Second
)

type childState uint8

const (
	starting childState = iota // the program has not reached ListenAndServe
	opening                    // it is calling Serve
	serving
	retired  // draining under the long limit of a reload
	draining // under the grace period
	gone     // being killed, or exited
)

// child is the supervisor's record of a process that has not exited. A zero time
// is a limit that does not apply.
type child struct {
	process
	generation *generation
	slot       int
	state      childState
	started    time.Time
	unfit      string // why it said that it cannot serve
	debugged   bool   // a debugger was attached when a limit last came

	startBy, beatBy, presumeAt, killAt time.Time
}

func (c *child) String() string { return fmt.Sprintf("worker %d (pid %d)", c.slot, c.pid()) }

func (c *child) become(state childState) {
	c.state = state
	c.setAccepting(state == serving)
	if state >= serving {
		c.startBy, c.presumeAt = time.Time{}, time.Time{}
	}
	if state == gone {
		c.beatBy = time.Time{}
	}
}

func isServing(c *child) bool { return c != nil && c.state == serving }

func pids(children []*child) []int {
	pids := make([]int, len(children))
	for i, c := range children {
		pids[i] = c.pid()
	}
	return pids
}

func (s *supervisor) child(p process) *child {
	return s.children[slices.IndexFunc(s.children, func(c *child) bool { return c.process == p })]
}

func (s *supervisor) hear(c *child, m worker.Message) {
	s.heard = true
	if s.heartbeat > 0 && c.state != gone {
		c.beatBy = s.now.Add(s.heartbeat)
	}
	if c.state > serving {
		return
	}
	switch m.Kind {
	case worker.Unfit:
		c.unfit = m.Error
	case worker.Hello:
		c.become(opening)
	case worker.Ready:
		s.admit(c)
	case worker.Draining:
		s.hearDraining(c, m.Error)
	}
}

// hearDraining replaces a worker that has stopped unasked: for a failure, or else
// on someone's signal.
func (s *supervisor) hearDraining(c *child, failure string) {
	how, why := stopped, errors.New("was told to stop")
	if failure != "" {
		how, why = crashed, fmt.Errorf("failed: %s", failure)
		if c.state != serving {
			how = neverServed
		}
	}
	if how == stopped && c.state == serving && !s.leaving() && len(s.old) <= s.maxOld {
		s.lose(c, how, why)
		s.retireAlone(c)
		return
	}
	s.startGrace(c)
	s.lose(c, how, why)
}

func (s *supervisor) admit(c *child) {
	c.become(serving)
	if s.stopping {
		s.dismiss(c)
	}
}

// bury handles the exit of a worker.
func (s *supervisor) bury(c *child, e exited) {
	s.children = slices.DeleteFunc(s.children, func(other *child) bool { return other == c })
	state, how := c.state, e.err
	c.state = gone
	if how == nil {
		how = errors.New("exit status 0")
	}
	switch {
	case state == gone:
	case state > serving || s.stopping:
		// A worker that is still starting dies of the signal that stops the others.
		if e.err != nil && e.signal != syscall.SIGTERM && e.signal != syscall.SIGINT {
			s.log.printf("%v ended: %v", c, how)
		}
	case state != serving && c.unfit != "":
		s.lose(c, neverServed, fmt.Errorf("ended before it served: %s (%w)", c.unfit, how))
	case state == starting, state == opening && !s.announced && e.signal == nil:
		s.lose(c, neverServed, fmt.Errorf("ended before it served: %w", how))
	default:
		// A request may have done this, and must not make the master give up.
		s.lose(c, crashed, fmt.Errorf("ended: %w", how))
	}
}

// enforceLimits acts on the times of c that have come.
func (s *supervisor) enforceLimits(c *child) {
	switch {
	case s.due(c.killAt):
		if c.state != gone {
			s.log.printf("%v is still running after its grace period; killing it", c)
		}
		c.kill()
		c.become(gone)
		c.killAt = time.Time{}
	case (s.due(c.beatBy) || s.due(c.startBy)) && s.excuse(c):
	case s.due(c.beatBy):
		s.abandon(c, fmt.Errorf("had no heartbeat for %v", s.heartbeat))
	case s.due(c.startBy):
		s.abandon(c, fmt.Errorf("did not come to serve in %v", s.startTimeout))
	case s.due(c.presumeAt):
		// Once any worker has spoken, silence only means a slow launcher.
		if c.presumeAt = (time.Time{}); !s.heard {
			s.admit(c)
		}
	}
}

// excuse renews the limits of a worker that a debugger holds. It does so once more
// after the debugger has left, which may have been a moment ago.
func (s *supervisor) excuse(c *child) bool {
	before := c.debugged
	c.debugged = c.traced()
	if !c.debugged && !before {
		return false
	}
	if !before {
		s.log.printf("%v is under a debugger, and does not count as hung", c)
	}
	if !c.beatBy.IsZero() {
		c.beatBy = s.now.Add(s.heartbeat)
	}
	if !c.startBy.IsZero() {
		c.startBy = s.now.Add(s.startTimeout)
	}
	return true
}

// abandon ends a worker that hangs.
func (s *supervisor) abandon(c *child, why error) {
	state := c.state
	c.become(gone)
	c.killAt = earlier(c.killAt, s.now.Add(dumpTime))
	c.dumpStacks()
	switch {
	case state > serving || s.stopping:
		s.log.printf("%v %v; killing it", c, why)
	case state == starting:
		s.lose(c, neverServed, why)
	default:
		s.lose(c, crashed, why)
	}
}

// retire has a worker drain under the long limit, if it may hold requests.
func (s *supervisor) retire(c *child) {
	if c.state == starting || !s.heard {
		s.dismiss(c)
		return
	}
	c.become(retired)
	c.killAt = s.now.Add(s.reloadGrace)
	c.retire(s.reloadGrace)
}

// dismiss has a worker drain within the grace period, unless it already does.
func (s *supervisor) dismiss(c *child) {
	if c.state < draining {
		s.startGrace(c)
		c.terminate()
	}
}

func (s *supervisor) startGrace(c *child) {
	c.become(draining)
	c.killAt = earlier(c.killAt, s.now.Add(s.grace))
}

// earlier returns the first of two limits, where zero is none.
func earlier(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}
