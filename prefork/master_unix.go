//go:build unix

package prefork

import (
	"errors"
	"os"
	"os/signal"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/tinehttp/tine/internal/worker"
)

// A worker could not tell which of two masters in one program started it.
var (
	masterRunning atomic.Bool
	errSecondCall = errors.New("ListenAndServe may be called for only one address in a program")
)

func (p *Prefork) run(addr string) error {
	if IsChild() {
		return p.runWorker(addr)
	}
	if masterRunning.Swap(true) {
		return errSecondCall
	}
	defer masterRunning.Store(false)
	return p.runMaster(addr)
}

// master is the real host: it joins the supervisor to sockets, processes,
// signals and the clock.
type master struct {
	*sockets
	program    program
	assignment worker.Message
	roster     *worker.Roster
	seats      map[process]worker.Member
	onReady    func(pids []int) error

	events     chan event
	hookResult chan error
	goroutines sync.WaitGroup
}

func (p *Prefork) runMaster(addr string) error {
	workers := p.Workers
	if workers == 0 {
		workers = usableCPUs()
	}
	program, err := thisProgram()
	if err != nil {
		return err
	}

	// Whoever sees the port open may signal, so catch signals first. Each kind
	// has its own channel, where a burst of another cannot crowd it out.
	stop := notify(syscall.SIGTERM, syscall.SIGINT)
	defer signal.Stop(stop)
	hangUp := notify(syscall.SIGHUP)
	defer signal.Stop(hangUp)
	orphans := notifyOrphans()
	defer signal.Stop(orphans)

	sockets, err := openSockets(p.network(), addr, p.Reuseport, workers)
	if err != nil {
		return err
	}
	defer sockets.closeSockets()
	p.setAddr(sockets.addr)

	roster, rosterFD, err := worker.KeepRoster()
	if err != nil {
		return err
	}
	m := &master{
		roster: roster, seats: map[process]worker.Member{},
		sockets: sockets,
		program: program,
		assignment: worker.Message{
			Kind: worker.Assign, Version: worker.Version,
			Workers: workers, Grace: p.gracePeriod(), Restore: program.displacedEnv, Files: []int{rosterFD},
		},
		onReady:    p.OnMasterReady,
		events:     make(chan event),
		hookResult: make(chan error, 1),
	}
	s := &supervisor{
		host:       m,
		log:        throttledLog{logger: p.logger()},
		grace:      p.gracePeriod(),
		ownSockets: len(sockets.fds) > 1,
		slots:      make([]slot, workers),
	}
	m.loop(s, stop, hangUp, orphans)

	signal.Stop(stop) // so that a hook which never returns can be interrupted
	m.goroutines.Wait()
	if len(m.hookResult) > 0 {
		s.apply(hookEnded{<-m.hookResult})
	}
	m.sweepOrphans(nil)
	s.log.flush()
	return s.err
}

// loop is the only place where the master waits while it has workers.
func (m *master) loop(s *supervisor, stop, hangUp, orphans <-chan os.Signal) {
	timer := time.NewTimer(0)
	defer timer.Stop()
	for !s.done() {
		var e event
		select {
		case e = <-m.events:
		case <-stop:
			e = stopAsked{}
		case <-hangUp:
			e = hungUp{}
		case <-orphans:
			e = childSignal{}
		case err := <-m.hookResult:
			e = hookEnded{err}
		case <-timer.C:
		}
		if e, ok := e.(exited); ok {
			m.roster.Clear(m.seats[e.process].Seat)
			delete(m.seats, e.process)
			if !s.stopping {
				m.roster.CountCrash()
			}
		}
		s.step(time.Now(), e)
		for _, c := range s.children {
			member := m.seats[c.process]
			member.Accepting = c.state == serving
			m.roster.Set(member)
		}
		if deadline := s.deadline(); deadline.IsZero() {
			timer.Stop()
		} else {
			timer.Reset(time.Until(deadline))
		}
	}
}

func (m *master) start(slot int) (process, error) {
	assignment := m.assignment
	assignment.Slot, assignment.Seat = slot, 1
	for member := range worker.Members() {
		if member.Seat == assignment.Seat {
			assignment.Seat++
		}
	}
	p, err := m.program.start(m.fd(slot), assignment)
	if err != nil {
		return nil, err
	}
	m.seats[p] = worker.Member{Seat: assignment.Seat, Slot: slot, PID: p.pid(), SharesListener: len(m.fds) == 1}
	m.roster.Set(m.seats[p])
	m.goroutines.Go(func() { p.report(m.events) })
	return p, nil
}

func (m *master) lend(slot int, p process) error {
	return p.(*osProcess).control.Send(worker.Message{Kind: worker.Adopt, Files: []int{m.fd(slot)}})
}

func (m *master) announce(pids []int) {
	if m.onReady == nil {
		return
	}
	m.goroutines.Go(func() {
		guard("OnMasterReady", func() error { return m.onReady(pids) }, func(err error) { m.hookResult <- err })
	})
}

func (m *master) sweepOrphans(workers []int) { reapOrphans(workers) }
