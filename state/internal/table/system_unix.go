//go:build unix

package table

import (
	"os"

	"golang.org/x/sys/unix"
)

func systemClock() int64 {
	var ts unix.Timespec
	if err := unix.ClockGettime(runtimeClock, &ts); err != nil {
		panic("state: no monotonic clock: " + err.Error())
	}
	return ts.Nano()
}

func lockByte(fd int, offset uint64) error {
	lock := unix.Flock_t{Type: unix.F_WRLCK, Start: int64(offset), Len: 1}
	return os.NewSyscallError("fcntl", unix.FcntlFlock(uintptr(fd), unix.F_SETLK, &lock))
}

// byteIsFree reports whether it is certain that no other process has locked the byte.
func byteIsFree(fd int, offset uint64) bool {
	lock := unix.Flock_t{Type: unix.F_WRLCK, Start: int64(offset), Len: 1}
	return unix.FcntlFlock(uintptr(fd), unix.F_GETLK, &lock) == nil && lock.Type == unix.F_UNLCK
}
