//go:build unix

package prefork

import (
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/tinehttp/tine/internal/worker"
)

// lastWordsTime bounds the wait for a dead worker's messages, in case another
// process holds its end of the control socket open.
const lastWordsTime = 500 * time.Millisecond

// runningImage names this process's executable on Linux, even once it is deleted.
const runningImage = "/proc/self/exe"

// startDir is where main began. A worker runs main again, os.Chdir included.
var startDir, _ = os.Getwd()

// program is how to start this program again.
type program struct {
	path         string
	dir          string // empty for the master's own
	args, env    []string
	displacedEnv []string
}

func thisProgram() (program, error) {
	path, err := os.Executable()
	if err != nil {
		return program{}, fmt.Errorf("find the executable: %w", err)
	}
	p := program{path: path, args: os.Args}
	p.env, p.displacedEnv = worker.Environ(os.Environ())
	if dir, _ := os.Getwd(); dir != startDir {
		p.dir = startDir
	}
	return p, nil
}

// executable returns the release that is running, even if a deployment has
// replaced the file. It prefers the path, which gives a worker its name in ps.
func (p program) executable() string {
	running, err := os.Stat(runningImage)
	if err != nil {
		return p.path
	}
	if onDisk, err := os.Stat(p.path); err == nil && os.SameFile(running, onDisk) {
		return p.path
	}
	return runningImage
}

// start passes raw descriptors. An os.File would put the listener in the
// master's poller, or make it blocking for every process that shares it.
func (p program) start(listener int, assignment worker.Message) (_ *osProcess, err error) {
	control, workerEnd, err := worker.Pair()
	if err != nil {
		return nil, err
	}
	defer unix.Close(workerEnd)
	defer func() {
		if err != nil {
			control.Close()
		}
	}()
	if err := control.Send(assignment); err != nil {
		return nil, err
	}
	null, err := os.Open(os.DevNull)
	if err != nil {
		return nil, err
	}
	defer null.Close()

	path := p.executable()
	pid, err := syscall.ForkExec(path, p.args, &syscall.ProcAttr{
		Dir: p.dir,
		Env: p.env,
		Files: []uintptr{
			0: null.Fd(), 1: 1, 2: 2,
			worker.ListenerFD: uintptr(listener),
			worker.ControlFD:  uintptr(workerEnd),
		},
	})
	if err != nil {
		return nil, &os.PathError{Op: "fork/exec", Path: path, Err: err}
	}
	handle, _ := os.FindProcess(pid) // cannot fail on Unix
	return &osProcess{handle: handle, id: pid, control: control}, nil
}

// osProcess is a real worker process.
type osProcess struct {
	handle  *os.Process
	id      int
	control *worker.Conn
}

func (p *osProcess) pid() int { return p.id }

// A signal fails only if the process has exited, and an event will say so.
func (p *osProcess) terminate() { _ = p.handle.Signal(syscall.SIGTERM) }
func (p *osProcess) kill()      { _ = p.handle.Kill() }

// report sends the worker's messages and then, having reaped it, its exit.
func (p *osProcess) report(events chan<- event) {
	exit := make(chan exited)
	go func() {
		e := p.wait()
		p.control.Expire(lastWordsTime)
		exit <- e
	}()
	for {
		m, err := p.control.Receive()
		if err != nil {
			break
		}
		worker.CloseFiles(m.Files)
		if m.Kind == worker.WantRegion {
			_ = p.control.Send(worker.AnswerRegion(m)) // fails if the worker has died
		} else {
			events <- said{p, m}
		}
	}
	e := <-exit
	p.control.Close()
	events <- e
}

func (p *osProcess) wait() exited {
	state, err := p.handle.Wait()
	e := exited{process: p, err: err}
	if err == nil && !state.Success() {
		e.err = &exec.ExitError{ProcessState: state}
		if status := state.Sys().(syscall.WaitStatus); status.Signaled() {
			e.signal = status.Signal()
		}
	}
	return e
}
