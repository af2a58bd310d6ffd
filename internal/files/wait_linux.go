package files

import (
	"io"
	"os"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/tinehttp/tine/internal/buffers"
)

// A goroutine in an ordinary system call keeps its P, and with it an event loop,
// until the runtime's monitor notices, for up to 20 ms. So each call here first asks
// the kernel to answer from memory, and gives the P away before it waits for a disk.

const (
	resolveCached = 0x20 // RESOLVE_CACHED, since Linux 5.12
	warmPiece     = 32 << 10
)

// slowCalls bounds the threads of downloads too, which pass no other gate.
var slowCalls = NewGate()

// warmPath brings a path into the kernel's cache, so that the calls that follow
// need no disk. It opens no file, and those calls meet any error again.
func warmPath(path string) {
	how := unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: resolveCached}
	fd, err := unix.Openat2(unix.AT_FDCWD, path, &how)
	if err == unix.EAGAIN { //nolint:errorlint // a bare errno
		fd, err = openSlowly(path)
	}
	if err == nil {
		_ = unix.Close(fd) // nothing was written
	}
}

func openSlowly(path string) (int, error) {
	name, err := unix.BytePtrFromString(path)
	if err != nil {
		return -1, err
	}
	directory := unix.AT_FDCWD
	return slowSyscall(unix.SYS_OPENAT, uintptr(directory), uintptr(unsafe.Pointer(name)), unix.O_PATH|unix.O_CLOEXEC, 0, 0)
}

// Warm brings a part of file into memory, so that a read or a sendfile of it needs no
// disk. Those meet any error again. It does nothing on a file system that cannot tell
// what is in memory, since most of those have no disk.
func Warm(file *os.File, offset, length int64) {
	raw, err := file.SyscallConn()
	if err != nil {
		return
	}
	_ = raw.Control(func(fd uintptr) {
		// The last byte stands for all, since read-ahead fills a file from its front.
		var last [1]byte
		if _, err := unix.Preadv2(int(fd), [][]byte{last[:]}, offset+length-1, unix.RWF_NOWAIT); err != unix.EAGAIN {
			return
		}
		scratch := buffers.Get(warmPiece)[:warmPiece]
		defer buffers.Put(scratch)
		vectors := make([]unix.Iovec, (length+warmPiece-1)/warmPiece)
		for i := range vectors {
			vectors[i].Base = &scratch[0]
			vectors[i].SetLen(warmPiece)
		}
		_, _ = readSlowly(fd, vectors, offset)
	})
}

func readSlowly(fd uintptr, vectors []unix.Iovec, offset int64) (int, error) {
	return slowSyscall(unix.SYS_PREADV, fd, uintptr(unsafe.Pointer(&vectors[0])), uintptr(len(vectors)), uintptr(offset), uintptr(offset>>32))
}

// readAt is file.ReadAt.
func readAt(file *os.File, p []byte, offset int64) (n int, err error) {
	raw, err := file.SyscallConn()
	if err != nil {
		return 0, err
	}
	if closed := raw.Control(func(fd uintptr) {
		for more := 0; n < len(p) && err == nil; n += more {
			more, err = readSome(fd, p[n:], offset+int64(n))
		}
	}); closed != nil {
		return 0, closed
	}
	return n, err
}

func readSome(fd uintptr, p []byte, offset int64) (int, error) {
	n, err := unix.Preadv2(int(fd), [][]byte{p}, offset, unix.RWF_NOWAIT)
	if err == nil && n > 0 {
		return n, nil
	}
	// The pages are not in memory, or this file system cannot tell.
	vectors := []unix.Iovec{{Base: &p[0]}}
	vectors[0].SetLen(len(p))
	n, err = readSlowly(fd, vectors, offset)
	switch {
	case err == unix.EINTR: //nolint:errorlint // a bare errno
		return 0, nil
	case err != nil:
		return 0, os.NewSyscallError("preadv", err)
	case n == 0:
		return 0, io.EOF
	}
	return n, nil
}

// slowSyscall hands the P to another thread, and then makes the call.
//
//go:uintptrescapes
func slowSyscall(trap, a1, a2, a3, a4, a5 uintptr) (int, error) {
	slowCalls.Enter()
	defer slowCalls.Leave()
	result, errno := withoutP(trap, a1, a2, a3, a4, a5)
	if errno != 0 {
		return -1, errno
	}
	return int(result), nil
}

// Without a P, a goroutine may neither grow its stack nor call the race detector.
//
//go:nosplit
//go:norace
//go:noinline
func withoutP(trap, a1, a2, a3, a4, a5 uintptr) (uintptr, syscall.Errno) {
	entersyscallblock()
	result, _, errno := syscall.RawSyscall6(trap, a1, a2, a3, a4, a5, 0)
	exitsyscall()
	return result, errno
}

// The runtime keeps these two open to other packages (go.dev/issue/67401).

//go:linkname entersyscallblock runtime.entersyscallblock
func entersyscallblock()

//go:linkname exitsyscall runtime.exitsyscall
func exitsyscall()
