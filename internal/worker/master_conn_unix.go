//go:build unix

package worker

import (
	"errors"
	"os"
	"os/signal"
	"sync/atomic"

	"golang.org/x/sys/unix"
)

// The descriptors that a worker inherits.
const (
	ListenerFD = 3
	ControlFD  = 4
)

// listenerWaiting says that descriptor 3 came with the process and has no owner yet.
var listenerWaiting atomic.Bool

// findMaster returns nil if the process has no control socket.
func findMaster() (link, error) {
	if IsInheritedListener(ListenerFD) {
		unix.CloseOnExec(ListenerFD)
		listenerWaiting.Store(true)
	}
	if !isControlSocket(ControlFD) {
		return nil, nil
	}
	// A SIGHUP to the whole group is meant for the master. It is caught, not
	// ignored, because subprocesses would inherit the latter.
	signal.Notify(make(chan os.Signal, 1), unix.SIGHUP)
	return newConn(ControlFD)
}

func joinRoster(assignment Message) error {
	if len(assignment.Files) == 0 {
		return errors.New("the master's roster did not arrive")
	}
	region, err := mapRegion(assignment.Files[0])
	if err != nil {
		return err
	}
	return useRoster(region.Bytes)
}

// TakeListener reports whether ListenerFD is an inherited listening socket that
// has no owner yet. If so, the caller now owns it.
func TakeListener() bool {
	return listenerWaiting.Swap(false) || IsInheritedListener(ListenerFD)
}

// IsInheritedListener tells an inherited socket from one of the program's own,
// which Go opens with FD_CLOEXEC.
func IsInheritedListener(fd int) bool {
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
