//go:build unix

package prefork

import (
	"errors"
	"os"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/tinehttp/tine/internal/worker"
)

// orphanTime is more than an orphan takes, after the grace period, to end itself.
const orphanTime = 2 * time.Second

// osProcess is a real worker process, or the launcher of one.
type osProcess struct {
	handle  *os.Process
	wait    func() (*os.ProcessState, error)
	control *worker.Conn
	seats   *seats
	member  worker.Member
	began   time.Time
	ownPID  atomic.Int64 // as the worker gave it; zero until then
}

func (p *osProcess) pid() int { return p.member.PID }

func (p *osProcess) setAccepting(accepting bool) {
	m := p.member
	m.Accepting = accepting
	p.seats.update(m)
}

func (p *osProcess) retire(limit time.Duration) {
	if p.control.Send(worker.Message{Kind: worker.Retire, Grace: limit}) != nil {
		p.terminate()
	}
}

func (p *osProcess) closeIdle() {
	_ = p.control.Send(worker.Message{Kind: worker.CloseIdle}) // one that cannot hear keeps them
}

func (p *osProcess) traced() bool { return isTraced(p.pid()) || isTraced(int(p.ownPID.Load())) }

func (p *osProcess) privateBytes() int64 { return int64(p.member.PrivateBytes()) }

func (p *osProcess) terminate() {
	p.signal(syscall.SIGTERM)
	_ = p.control.Send(worker.Message{Kind: worker.Dismiss}) // one that cannot hear is killed in time
}

func (p *osProcess) kill() { p.signal(syscall.SIGKILL) }

// dumpStacks uses the signal that programs are less apt to catch than SIGQUIT.
func (p *osProcess) dumpStacks() {
	p.signal(syscall.SIGABRT)
	p.signal(syscall.SIGCONT)
}

// signal fails only if the process has exited, and an event will say so.
func (p *osProcess) signal(sig syscall.Signal) { _ = p.handle.Signal(sig) }

// report sends the worker's messages and then, having reaped it, its exit.
func (p *osProcess) report(events chan<- event, grace time.Duration) {
	exit := make(chan exited)
	go func() {
		state, err := p.wait()
		p.control.Expire(lastWordsTime)
		exit <- exitOf(p, state, err)
	}()
	spoke, err := p.relay(events)
	e := <-exit
	if !spoke || !errors.Is(err, os.ErrDeadlineExceeded) {
		p.leave()
		events <- e
		return
	}
	// A launcher has exited and left the worker behind. That drains as if the
	// master had died, and keeps its seat meanwhile.
	p.setAccepting(false)
	p.control.HangUp()
	events <- e
	p.control.Expire(grace + orphanTime)
	for m, err := p.control.Receive(); err == nil; m, err = p.control.Receive() {
		worker.CloseFiles(m.Files)
	}
	p.leave()
}

func (p *osProcess) leave() {
	p.control.Close()
	p.seats.unseat(p.member.Seat)
}

// relay passes messages on until the control socket fails. An answer fails only
// if the worker has died.
func (p *osProcess) relay(events chan<- event) (spoke bool, _ error) {
	for ; ; spoke = true {
		m, err := p.control.Receive()
		if err != nil {
			return spoke, err
		}
		worker.CloseFiles(m.Files)
		if m.PID != 0 {
			p.ownPID.Store(int64(m.PID))
		}
		switch m.Kind {
		case worker.WantRegion:
			_ = p.control.Send(worker.AnswerRegion(m))
		case worker.WantStop:
			events <- stopAsked{}
		case worker.WantReload:
			events <- reloadAsked{done: func(err error) {
				_ = p.control.Send(worker.Message{Kind: worker.Answer, ID: m.ID, Error: worker.Describe(err)})
			}}
		default:
			events <- said{p, m}
		}
	}
}
