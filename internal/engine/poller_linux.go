package engine

import (
	"encoding/binary"
	"fmt"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	inputEvents  = unix.EPOLLIN | unix.EPOLLPRI | unix.EPOLLRDHUP | unix.EPOLLET
	hangupEvents = unix.EPOLLRDHUP | unix.EPOLLHUP | unix.EPOLLERR

	// queued is a bit that epoll leaves unused. It marks a task, which may have no event.
	queued = 1 << 15
)

type event = unix.EpollEvent

// A poller is an epoll instance that is itself watched by the runtime's poller.
// Waiting on it parks a goroutine, where epoll_wait would hold a thread and its P.
type poller struct {
	fd     int
	wakeFD int
	file   *os.File
	raw    syscall.RawConn
}

func newPoller() (*poller, error) {
	fd, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return nil, os.NewSyscallError("epoll_create1", err)
	}
	if err := unix.SetNonblock(fd, true); err != nil { // or NewFile would not watch it
		unix.Close(fd)
		return nil, os.NewSyscallError("fcntl", err)
	}
	p := &poller{fd: fd, wakeFD: -1, file: os.NewFile(uintptr(fd), "epoll")}
	if err := p.connect(); err != nil {
		p.close()
		return nil, err
	}
	return p, nil
}

func (p *poller) connect() (err error) {
	if err := p.file.SetReadDeadline(time.Time{}); err != nil {
		return fmt.Errorf("the runtime cannot watch an epoll descriptor: %w", err)
	}
	p.raw, err = p.file.SyscallConn()
	if err != nil {
		return err
	}
	p.wakeFD, err = unix.Eventfd(0, unix.EFD_CLOEXEC|unix.EFD_NONBLOCK)
	if err != nil {
		return os.NewSyscallError("eventfd", err)
	}
	return p.control(unix.EPOLL_CTL_ADD, p.wakeFD, unix.EPOLLIN|unix.EPOLLET, wakeTag)
}

func (p *poller) control(op, fd int, events uint32, id tag) error {
	e := event{Events: events, Fd: int32(id.slot), Pad: int32(id.generation)}
	return os.NewSyscallError("epoll_ctl", unix.EpollCtl(p.fd, op, fd, &e))
}

func tagOf(e *event) tag { return tag{uint32(e.Fd), uint32(e.Pad)} }

// await calls poll, and again after each new event, until it reports true.
func (p *poller) await(poll func(uintptr) bool) {
	if err := p.raw.Read(poll); err != nil {
		panic("tine: wait on epoll: " + err.Error())
	}
}

// ready returns the events that are waiting, and does not wait for any.
func (p *poller) ready(events []event) []event {
	for {
		n, errno := epollWaitNow(p.fd, events)
		if errno == 0 {
			return events[:n]
		}
		if errno != unix.EINTR {
			panic("tine: epoll_wait: " + errno.Error())
		}
	}
}

// wake causes an event. Each write is an edge, so the counter is never read.
func (p *poller) wake() {
	var one [8]byte
	binary.NativeEndian.PutUint64(one[:], 1)
	if errno := writeNow(p.wakeFD, one[:]); errno != 0 {
		panic("tine: write to eventfd: " + errno.Error())
	}
}

func (p *poller) close() {
	if p.wakeFD >= 0 {
		unix.Close(p.wakeFD)
	}
	p.file.Close()
}
