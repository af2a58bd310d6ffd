//go:build unix

package prefork

import (
	"errors"
	"net"
	"os"
	"runtime"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/tinehttp/tine/internal/socket"
	"github.com/tinehttp/tine/internal/worker"
	"github.com/tinehttp/tine/reuseport"
)

// Elsewhere one of the sockets that share a port gets every connection.
const kernelSpreadsConnections = runtime.GOOS == "linux" || runtime.GOOS == "freebsd"

// sockets are the master's listening sockets: one for all slots, or one each.
// They outlive workers, and so do the connections in their queues. As bare
// descriptors they stay out of the poller, and no client wakes the master.
type sockets struct {
	addr net.Addr
	fds  []int
	file string // a Unix socket's path, to remove at the end
}

func openSockets(network, addr string, reuse bool, slots int) (*sockets, error) {
	// With Reuseport too, bind alone first: on a port that is taken, shared
	// sockets would succeed and split the traffic with its holder.
	ln, err := listen(network, addr)
	if err != nil {
		return nil, err
	}
	s := &sockets{addr: ln.Addr()}
	if unixListener, ok := ln.(*net.UnixListener); ok {
		unixListener.SetUnlinkOnClose(false)
		if !strings.HasPrefix(addr, "@") {
			s.file = addr
		}
	}
	if reuse && network != "unix" && kernelSpreadsConnections {
		ln.Close()
		err = s.keepShared(network, slots)
	} else {
		err = s.keep(ln)
	}
	if err != nil {
		s.closeSockets()
		return nil, err
	}
	return s, nil
}

func (s *sockets) keepShared(network string, count int) error {
	for range count {
		ln, err := reuseport.Listen(network, s.addr.String())
		if err != nil {
			return err
		}
		if err := s.keep(ln); err != nil {
			return err
		}
	}
	return nil
}

// keep trades ln for a bare descriptor.
func (s *sockets) keep(ln net.Listener) error {
	defer ln.Close()
	fd, err := socket.Dup(ln.(syscall.Conn))
	if err == nil {
		s.fds = append(s.fds, fd)
	}
	return err
}

func (s *sockets) fd(slot int) int { return s.fds[slot%len(s.fds)] }

func (s *sockets) queued(slot int) bool { return hasQueue(s.fd(slot)) }

func (s *sockets) closeSockets() {
	if s.file != "" {
		os.Remove(s.file)
	}
	worker.CloseFiles(s.fds)
	s.fds, s.file = nil, ""
}

// hasQueue reports whether connections wait on a listening socket.
func hasQueue(fd int) bool {
	poll := []unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}
	for {
		if _, err := unix.Poll(poll, 0); !errors.Is(err, unix.EINTR) {
			return poll[0].Revents&unix.POLLIN != 0
		}
	}
}
