//go:build unix && !solaris

package reuseport

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

func sharePort(fd uintptr) error {
	err := os.NewSyscallError("setsockopt", unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, option, 1))
	if errors.Is(err, unix.ENOPROTOOPT) {
		return &ErrNoReusePort{err}
	}
	return err
}
