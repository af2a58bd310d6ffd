//go:build unix

package prefork

import (
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/tinehttp/tine/internal/worker"
)

// system is the part of the host that deals in sockets and processes.
type system struct {
	sockets
	*seats
	serviceManager
	routes     []route
	assignment worker.Message
	producer   func([]*os.File) (*exec.Cmd, error)
	logger     Logger

	// How to start this program again, if there is no producer.
	dir       string
	args, env []string

	events     chan event
	goroutines sync.WaitGroup
}

func openSystem(p *Prefork, routes []route, assignment worker.Message) (_ *system, err error) {
	s := &system{
		serviceManager: serviceManager{os.Getenv(notifyVariable), p.logger()},
		routes:         routes, assignment: assignment, producer: p.CommandProducer, logger: p.logger(),
		events: make(chan event),
	}
	if s.producer == nil && errProgramPath != nil {
		return nil, errProgramPath
	}
	if s.seats, err = openSeats(); err != nil {
		return nil, err
	}
	if err := s.open(routes, p.Reuseport, assignment.Workers, s.logger); err != nil {
		return nil, err
	}
	if s.producer == nil {
		env := slices.DeleteFunc(os.Environ(), func(entry string) bool { return strings.HasPrefix(entry, notifyVariable+"=") })
		s.dir, s.args = workerDir(), os.Args
		s.env, s.assignment.Restore = worker.Environ(env, assignment)
	}
	return s, nil
}

// close is called when the last worker has exited.
func (s *system) close() {
	s.closeSockets()
	s.goroutines.Wait()
	reapOrphans(nil)
}

func (s *system) adapt(p policy) policy {
	p.ownSockets, p.mayBeMute = s.ownSockets(), s.producer != nil
	return p
}

func (*system) sweepOrphans(workers []int) { reapOrphans(workers) }

// heldRelease is an executable and its certificates, as they were at one time.
// A nil file stands for whatever is at the path.
type heldRelease struct {
	image        *os.File
	certificates []*os.File // by route
}

func (r *heldRelease) close() {
	r.image.Close()
	for _, file := range r.certificates {
		file.Close()
	}
}

func (s *system) runningRelease() (release, error) { return s.hold(runningImage) }
func (s *system) openRelease() (release, error)    { return s.hold(programPath) }

func (s *system) hold(executable string) (release, error) {
	if s.producer != nil {
		executable = ""
	}
	return holdRelease(executable, s.routes)
}

func (s *system) start(r release, slot int, proven bool) (process, error) {
	p, err := s.launch(r.(*heldRelease), slot, proven)
	if err != nil {
		return nil, err
	}
	s.goroutines.Go(func() { p.report(s.events, s.assignment.Grace) })
	return p, nil
}

func (s *system) launch(held *heldRelease, slot int, proven bool) (_ *osProcess, err error) {
	p := &osProcess{began: time.Now(), seats: s.seats, member: worker.Member{Slot: slot, SharesListener: !s.ownSockets()}}
	if p.member.Seat, err = s.freeSeat(); err != nil {
		return nil, err
	}
	var workerEnd int
	if p.control, workerEnd, err = worker.Pair(); err != nil {
		return nil, err
	}
	defer unix.Close(workerEnd)
	if err = p.control.Send(s.assign(held, p.member, proven)); err == nil && s.producer != nil {
		err = s.produce(p, workerEnd, proven)
	} else if err == nil {
		err = s.fork(p, held, workerEnd)
	}
	if err != nil {
		p.control.Close()
		return nil, err
	}
	p.member.PID = p.handle.Pid
	s.seat(p.member)
	return p, nil
}

// assign returns a worker's first message. Only a proven release falls back on
// the copies of its certificates; a new one has to fail with a bad file.
func (s *system) assign(r *heldRelease, m worker.Member, proven bool) worker.Message {
	a := s.assignment
	a.Slot, a.Seat, a.Files = m.Slot, m.Seat, []int{s.rosterFD}
	for i, port := range s.ports {
		address := worker.Address{Network: s.routes[i].Network, Addr: s.routes[i].Addr, Shared: len(port.fds) == 1}
		if i > 0 {
			address.Socket, a.Files = len(a.Files), append(a.Files, port.fd(m.Slot))
		}
		if proven && r.certificates[i] != nil {
			address.Certificate, a.Files = len(a.Files), append(a.Files, int(r.certificates[i].Fd()))
		}
		a.Addresses = append(a.Addresses, address)
	}
	return a
}

// fork passes raw descriptors. An os.File would put the listener in the
// master's poller, or make it blocking for every process that shares it.
func (s *system) fork(p *osProcess, r *heldRelease, control int) error {
	null, err := os.Open(os.DevNull)
	if err != nil {
		return err
	}
	defer null.Close()
	pid, err := r.exec(s.args, &syscall.ProcAttr{
		Dir: s.dir,
		Env: s.env,
		Files: []uintptr{
			0: null.Fd(), 1: 1, 2: 2,
			worker.ListenerFD: uintptr(s.ports[0].fd(p.member.Slot)),
			worker.ControlFD:  uintptr(control),
		},
	})
	if err != nil {
		return &os.PathError{Op: "fork/exec", Path: programPath, Err: err}
	}
	p.handle, _ = os.FindProcess(pid) // cannot fail on Unix
	p.wait = p.handle.Wait
	return nil
}

// produce hands out copies, so that nothing the producer does closes the master's
// descriptors. The Fd method of a file from os.NewFile leaves it non-blocking.
func (s *system) produce(p *osProcess, control int, proven bool) error {
	var files []*os.File
	if len(s.ports) > 0 {
		for _, fd := range []int{s.ports[0].fd(p.member.Slot), control} {
			copied, err := unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, 0)
			if err != nil {
				return os.NewSyscallError("fcntl", err)
			}
			file := os.NewFile(uintptr(copied), "inherited socket")
			defer file.Close()
			files = append(files, file)
		}
	}
	cmd, err := produce(s.producer, slices.Clone(files), proven)
	if err != nil {
		return err
	}
	p.handle, p.wait = cmd.Process, func() (*os.ProcessState, error) { return waitFor(cmd) }
	if len(cmd.ExtraFiles) == 0 && s.sharesPort {
		// fasthttp allows this. The master's sockets would get their share of
		// the connections, and nobody would accept them.
		s.logger.Printf("prefork: CommandProducer does not pass its files on, so the workers bind for themselves and a restart may lose requests")
		s.closeSockets()
	}
	return nil
}

func (s *system) lend(slot int, p process) error {
	for i, port := range s.ports {
		if len(port.fds) == 1 {
			continue
		}
		if err := p.(*osProcess).control.Send(worker.Message{Kind: worker.Adopt, Address: i, Files: []int{port.fd(slot)}}); err != nil {
			return err
		}
	}
	return nil
}
