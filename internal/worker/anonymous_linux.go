package worker

import (
	"os"

	"golang.org/x/sys/unix"
)

// anonymousFile returns a zeroed file that has no path.
func anonymousFile(name string, size int) (int, error) {
	const maxLabel = 200 // it only shows in /proc
	fd, err := unix.MemfdCreate(name[:min(len(name), maxLabel)], unix.MFD_CLOEXEC|unix.MFD_ALLOW_SEALING)
	if err != nil {
		return -1, os.NewSyscallError("memfd_create", err)
	}
	if err := unix.Ftruncate(fd, int64(size)); err != nil {
		unix.Close(fd)
		return -1, os.NewSyscallError("ftruncate", err)
	}
	// Both calls are extra protection, and some sandboxes refuse them. /proc already keeps
	// other users out, and only a stray ftruncate would shrink the file.
	_ = unix.Fchmod(fd, 0o600)
	_, _ = unix.FcntlInt(uintptr(fd), unix.F_ADD_SEALS, unix.F_SEAL_SHRINK|unix.F_SEAL_GROW)
	return fd, nil
}

// MemoryFile returns a file that has no path and holds data. The caller closes it.
func MemoryFile(data []byte) (*os.File, error) {
	fd, err := anonymousFile("tine.kept", len(data))
	if err != nil {
		return nil, err
	}
	file := os.NewFile(uintptr(fd), "kept file")
	if _, err := file.WriteAt(data, 0); err != nil {
		file.Close()
		return nil, err
	}
	return file, nil
}
