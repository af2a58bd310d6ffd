//go:build unix

package socket

import (
	"errors"

	"golang.org/x/sys/unix"
)

// HasQueue reports whether connections wait on a listening socket. If the kernel does
// not say, it reports true, which costs an accept where false could strand a client.
func HasQueue(fd int) bool {
	poll := unix.PollFd{Fd: int32(fd), Events: unix.POLLIN}
	for {
		if err := pollNow(&poll); !errors.Is(err, unix.EINTR) {
			return err != nil || poll.Revents&unix.POLLIN != 0
		}
	}
}
