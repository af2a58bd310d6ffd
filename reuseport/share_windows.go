package reuseport

import (
	"os"
	"syscall"
)

func sharePort(fd uintptr) error {
	err := syscall.SetsockoptInt(syscall.Handle(fd), syscall.SOL_SOCKET, syscall.SO_REUSEADDR, 1)
	return os.NewSyscallError("setsockopt", err)
}
