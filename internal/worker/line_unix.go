//go:build unix

package worker

import (
	"errors"
	"fmt"
	"os"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

// The descriptors that a worker inherits.
const (
	ListenerFD = 3
	ControlFD  = 4
)

// cleanUpTime is what an orphan gets, after the grace period, to exit by itself.
const cleanUpTime = time.Second

// Line is the worker's end of the control socket. It is open for the life of
// the process. Once the master has died and the grace period has passed, it
// ends the process, because nobody else is left to.
type Line struct {
	// Assignment is the master's first message.
	Assignment Message
	// Sockets yields listening sockets to serve besides the first. The receiver
	// owns them. The channel is closed when the master dies.
	Sockets <-chan int

	conn    *Conn
	regions chan Message // the answer to WantRegion; closed when the master dies
}

var (
	line            *Line
	lineErr         error
	listenerWaiting atomic.Bool // descriptor 3 came with the process and has no owner yet
)

func init() {
	if !markedAtStart {
		return
	}
	if isInheritedListener(ListenerFD) {
		unix.CloseOnExec(ListenerFD)
		listenerWaiting.Store(true)
	}
	if isControlSocket(ControlFD) {
		line, lineErr = openLine(ControlFD)
	}
}

// Master returns the line to this process's master. Both results are nil if no
// master started it, as when the mark was set by hand.
func Master() (*Line, error) { return line, lineErr }

// TakeListener reports whether ListenerFD is an inherited listening socket that
// has no owner yet. If so, the caller now owns it.
func TakeListener() bool {
	return listenerWaiting.Swap(false) || isInheritedListener(ListenerFD)
}

// isInheritedListener tells an inherited socket from one of the program's own,
// which Go opens with FD_CLOEXEC.
func isInheritedListener(fd int) bool {
	flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0)
	if err != nil || flags&unix.FD_CLOEXEC != 0 {
		return false
	}
	// macOS cannot be asked for SO_ACCEPTCONN, so look for a stream without a peer.
	kind, err := unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_TYPE)
	_, noPeer := unix.Getpeername(fd)
	return err == nil && kind == unix.SOCK_STREAM && noPeer != nil
}

// isControlSocket only peeks, so a descriptor that is someone else's stays as it was.
func isControlSocket(fd int) bool {
	const opening = `{"kind":"` + string(Assign) + `"`
	got := make([]byte, len(opening))
	_, _, err := unix.Recvfrom(fd, got, unix.MSG_PEEK|unix.MSG_DONTWAIT)
	return err == nil && string(got) == opening
}

func openLine(fd int) (*Line, error) {
	conn, err := newConn(fd)
	if err != nil {
		return nil, err
	}
	assignment, err := conn.Receive()
	if err == nil && assignment.Version != Version {
		err = fmt.Errorf("the master speaks protocol version %d and this program version %d: restart the master",
			assignment.Version, Version)
	}
	if err == nil && len(assignment.Files) > 0 {
		var region *Region
		if region, err = mapRegion(assignment.Files[0]); err == nil {
			err = useRoster(region.Bytes)
		}
	}
	if err != nil {
		conn.Close()
		return nil, err
	}
	seat = assignment.Seat
	restoreEnviron(assignment.Restore)
	sockets := make(chan int, assignment.Workers) // each slot's socket comes at most once
	l := &Line{Assignment: assignment, Sockets: sockets, conn: conn, regions: make(chan Message, 1)}
	go l.watch(sockets)
	return l, nil
}

// watch learns of the master's death from the end of the stream. Pdeathsig
// follows the thread that forked, not the process, and the parent's pid says
// nothing when the master is PID 1.
func (l *Line) watch(sockets chan<- int) {
	for {
		m, err := l.conn.Receive()
		if err != nil {
			break
		}
		switch {
		case m.Kind == Adopt && len(m.Files) == 1 && len(sockets) < cap(sockets):
			sockets <- m.Files[0]
		case m.Kind == HaveRegion && len(l.regions) == 0:
			l.regions <- m
		default:
			CloseFiles(m.Files)
		}
	}
	close(sockets)
	close(l.regions)
	time.Sleep(l.Assignment.Grace + cleanUpTime)
	os.Exit(1)
}

// Tell sends a message to the master. That fails only if the master is gone,
// which Sockets shows.
func (l *Line) Tell(m Message) { _ = l.conn.Send(m) }

// askRegion is called with the lock of the regions held.
func (l *Line) askRegion(name string, size int) (int, error) {
	if err := l.conn.Send(Message{Kind: WantRegion, Name: name, Size: int64(size)}); err != nil {
		return -1, fmt.Errorf("ask the master: %w", err)
	}
	switch answer, masterLives := <-l.regions; {
	case !masterLives:
		return -1, errors.New("the master has died")
	case answer.Error != "":
		return -1, errors.New(answer.Error)
	case len(answer.Files) == 0:
		return -1, unix.EMFILE
	default:
		return answer.Files[0], nil
	}
}

func reportFailure(err error) {
	if line != nil {
		text := err.Error()
		line.Tell(Message{Kind: Unfit, Error: text[:min(len(text), MaxErrorBytes)]})
	}
}
