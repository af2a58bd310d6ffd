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
	// maxFailedStarts in a row, in every slot, mean that no worker can come to serve.
	maxFailedStarts = 5
	firstStartDelay = 100 * time.Millisecond
	maxStartDelay   = 30 * time.Second

	// Clients wait while a crashed worker is away, so these delays are short.
	firstCrashDelay = 10 * time.Millisecond
	maxCrashDelay   = time.Second

	// calmPeriod is how long a worker must live to clear its slot's record.
	calmPeriod = 10 * time.Second

	// lendDelay is how long a slot's own socket may go without a worker.
	lendDelay = time.Second

	// sweepDelay gathers the exits of orphans into one sweep.
	sweepDelay = time.Second
)

type childState uint8

const (
	starting childState = iota // the program has not reached ListenAndServe
	opening                    // it is calling Serve
	serving
	draining
	gone // killed or exited
)

// child is the supervisor's record of a process that has not exited.
type child struct {
	process
	slot    int
	state   childState
	started time.Time
	killAt  time.Time // zero until it has to go
}

func (c *child) String() string { return fmt.Sprintf("worker %d (pid %d)", c.slot, c.pid()) }

// slot is a place for one worker. A worker that drains has left its slot.
type slot struct {
	worker       *child
	startAt      time.Time // when an empty slot gets its next worker
	failedStarts int       // in a row
	crashes      int       // in a row, without a calm period

	lendAt   time.Time // zero unless the slot's socket has no worker
	borrower *child
}

// supervisor makes every decision of the master. It has no goroutine, clock or
// system call: its caller feeds it events and the time, and it acts through host.
type supervisor struct {
	host       host
	log        throttledLog
	grace      time.Duration
	ownSockets bool // each slot has a socket that only its worker serves

	slots     []slot
	children  []*child
	announced bool
	stopping  bool
	sweepAt   time.Time
	now       time.Time
	err       error // why the master stops, if not by request
}

// step records what happened, and then starts and kills workers to suit.
func (s *supervisor) step(now time.Time, e event) {
	s.now = now
	s.log.advance(now)
	s.apply(e)
	s.reconcile()
}

func (s *supervisor) done() bool { return s.stopping && len(s.children) == 0 }

// deadline returns when step is due even without an event, or zero for never.
func (s *supervisor) deadline() time.Time {
	times := []time.Time{s.sweepAt, s.log.deadline()}
	for _, c := range s.children {
		times = append(times, c.killAt)
	}
	if !s.stopping {
		for _, slot := range s.slots {
			times = append(times, slot.startAt, slot.lendAt)
		}
	}
	if times = slices.DeleteFunc(times, time.Time.IsZero); len(times) == 0 {
		return time.Time{}
	}
	return slices.MinFunc(times, time.Time.Compare)
}

func (s *supervisor) due(t time.Time) bool { return !t.IsZero() && !t.After(s.now) }

func (s *supervisor) apply(e event) {
	switch e := e.(type) {
	case stopAsked:
		s.stop(nil)
	case hungUp:
		s.log.printf("SIGHUP ignored; the workers go on serving")
	case childSignal:
		if s.sweepAt.IsZero() {
			s.sweepAt = s.now.Add(sweepDelay)
		}
	case hookEnded:
		if e.err != nil {
			s.stop(e.err)
		}
	case said:
		s.hear(s.child(e.from), e.message)
	case exited:
		s.bury(s.child(e.process), e)
	}
}

func (s *supervisor) child(p process) *child {
	return s.children[slices.IndexFunc(s.children, func(c *child) bool { return c.process == p })]
}

func (s *supervisor) hear(c *child, m worker.Message) {
	if c.state >= draining {
		return
	}
	switch m.Kind {
	case worker.Hello:
		c.state = opening
	case worker.Ready:
		c.state = serving
		if s.stopping {
			s.dismiss(c)
		}
	case worker.Draining:
		switch {
		case s.stopping:
		case m.Error == "":
			s.vacate(c, false, errors.New("was told to stop"))
		default:
			s.vacate(c, c.state != serving, fmt.Errorf("failed: %s", m.Error))
		}
		s.release(c)
	}
}

// bury handles the exit of a worker.
func (s *supervisor) bury(c *child, e exited) {
	s.children = slices.DeleteFunc(s.children, func(other *child) bool { return other == c })
	how := e.err
	if how == nil {
		how = errors.New("exit status 0")
	}
	switch {
	case c.state == gone:
	case c.state == draining || s.stopping:
		// A worker that is still starting dies of the signal that stops the others.
		if e.err != nil && e.signal != syscall.SIGTERM && e.signal != syscall.SIGINT {
			s.log.printf("%v ended: %v", c, how)
		}
	case c.state == starting, c.state == opening && !s.announced && e.signal == nil:
		s.vacate(c, true, fmt.Errorf("ended before it served: %w", how))
	default:
		// A request may have done this, and must not make the master give up.
		s.vacate(c, false, fmt.Errorf("ended: %w", how))
	}
	c.state = gone
}

// vacate takes a worker out of its slot and plans the next one.
func (s *supervisor) vacate(c *child, failedStart bool, why error) {
	slot := &s.slots[c.slot]
	slot.worker = nil
	if failedStart {
		s.retryStart(slot, fmt.Errorf("%v %w", c, why))
		return
	}
	if s.now.Sub(c.started) >= calmPeriod {
		slot.crashes = 0
	}
	var delay time.Duration
	if slot.crashes > 0 {
		delay = backOff(firstCrashDelay, maxCrashDelay, slot.crashes)
	}
	slot.crashes++
	slot.failedStarts = 0
	slot.startAt = s.now.Add(delay)
	s.log.printf("%v %v; replacing it", c, why)
}

func (s *supervisor) retryStart(slot *slot, cause error) {
	slot.failedStarts++
	if s.hopeless() {
		s.stop(fmt.Errorf("no worker came to serve in %d tries: %w", maxFailedStarts, cause))
		return
	}
	delay := backOff(firstStartDelay, maxStartDelay, slot.failedStarts)
	slot.startAt = s.now.Add(delay)
	s.log.printf("%v; next try in %v", cause, delay)
}

func (s *supervisor) hopeless() bool {
	return !slices.ContainsFunc(s.slots, func(slot slot) bool {
		return slot.failedStarts < maxFailedStarts || slot.worker != nil && slot.worker.state != starting
	})
}

// backOff returns the nth delay, from 1, of a series that doubles up to limit.
func backOff(first, limit time.Duration, n int) time.Duration {
	return min(first<<min(n-1, 20), limit)
}

// stop begins the shutdown. A repeated signal does not hurry it, because
// wrappers and process groups often deliver one twice.
func (s *supervisor) stop(cause error) {
	if s.err == nil {
		s.err = cause
	}
	if s.stopping {
		return
	}
	s.stopping = true
	for i := range s.slots {
		slot := &s.slots[i]
		// Connections that wait for a replacement still get it, until the
		// grace period ends. It is dismissed as soon as it serves.
		if cause == nil && !isServing(slot.worker) && s.host.queued(i) {
			if slot.worker == nil && s.start(i) != nil {
				continue
			}
			slot.worker.killAt = s.now.Add(s.grace)
		} else if slot.worker != nil {
			s.dismiss(slot.worker)
		}
	}
	// Each socket now closes when its last worker stops accepting. From then on
	// clients are refused, where they would have queued only to be reset.
	s.host.closeSockets()
}

func (s *supervisor) dismiss(c *child) {
	c.terminate()
	s.release(c)
}

// release starts a worker's grace period, unless it is already running.
func (s *supervisor) release(c *child) {
	c.state = draining
	if c.killAt.IsZero() {
		c.killAt = s.now.Add(s.grace)
	}
}

func isServing(c *child) bool { return c != nil && c.state == serving }

func (s *supervisor) reconcile() {
	for _, c := range s.children {
		if s.due(c.killAt) {
			s.log.printf("%v is still running after the grace period of %v; killing it", c, s.grace)
			c.kill()
			c.state, c.killAt = gone, time.Time{}
		}
	}
	if s.due(s.sweepAt) {
		s.sweepAt = time.Time{}
		s.host.sweepOrphans(pids(s.children))
	}
	s.fillSlots()
	if !s.stopping {
		s.coverSockets()
		s.announce()
	}
}

func (s *supervisor) fillSlots() {
	for i := range s.slots {
		slot := &s.slots[i]
		if s.stopping || slot.worker != nil || slot.startAt.After(s.now) {
			continue
		}
		if err := s.start(i); err != nil {
			s.retryStart(slot, fmt.Errorf("start worker %d: %w", i, err))
		}
	}
}

func (s *supervisor) start(i int) error {
	p, err := s.host.start(i)
	if err != nil {
		return err
	}
	c := &child{process: p, slot: i, started: s.now}
	s.children = append(s.children, c)
	s.slots[i].worker, s.slots[i].startAt = c, time.Time{}
	return nil
}

// coverSockets lends a socket whose worker is slow to come to one that serves.
// The kernel gives an open socket its share whether or not anyone accepts, and
// closing it would reset its queue.
func (s *supervisor) coverSockets() {
	if !s.ownSockets {
		return
	}
	helpers := s.servingWorkers()
	for i := range s.slots {
		slot := &s.slots[i]
		switch {
		case isServing(slot.worker) || isServing(slot.borrower) || len(helpers) == 0:
			slot.lendAt = time.Time{}
		case slot.lendAt.IsZero():
			slot.lendAt = s.now.Add(lendDelay)
		case s.due(slot.lendAt):
			helper := helpers[i%len(helpers)]
			if err := s.host.lend(i, helper.process); err != nil {
				s.log.printf("pass the socket of worker %d to %v: %v", i, helper, err)
				slot.lendAt = s.now.Add(lendDelay)
			} else {
				slot.borrower, slot.lendAt = helper, time.Time{}
			}
		}
	}
}

func (s *supervisor) announce() {
	if workers := s.servingWorkers(); !s.announced && len(workers) == len(s.slots) {
		s.announced = true
		s.host.announce(pids(workers))
	}
}

// servingWorkers returns the workers that serve, in the order of their slots.
func (s *supervisor) servingWorkers() []*child {
	var workers []*child
	for _, slot := range s.slots {
		if isServing(slot.worker) {
			workers = append(workers, slot.worker)
		}
	}
	return workers
}

func pids(children []*child) []int {
	pids := make([]int, len(children))
	for i, c := range children {
		pids[i] = c.pid()
	}
	return pids
}
