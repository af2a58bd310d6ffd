package socket

import (
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// pollNow cannot block, so it skips the scheduler's bookkeeping, as all calls of the event loop do.
func pollNow(poll *unix.PollFd) error {
	var noWait unix.Timespec
	if _, _, errno := syscall.RawSyscall6(unix.SYS_PPOLL, uintptr(unsafe.Pointer(poll)), 1, uintptr(unsafe.Pointer(&noWait)), 0, 0, 0); errno != 0 {
		return errno
	}
	return nil
}
