package files

import (
	"io"
	"io/fs"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A descriptor is a large file that is open for one response. An *os.File would cost
// that response three more system calls, and several allocations.
type descriptor struct {
	mu          sync.Mutex // held while fd is in use, so that Close cannot give its number to another file
	fd          int        // -1 once closed
	offset, end int64      // what is left for Read
	name        string
	cleanup     runtime.Cleanup
}

// openUnchanged opens f again, in two system calls. It returns nil if the name now leads
// to another version, if the path is not in the kernel's cache, and after any error.
// Dir.Open then decides.
func (d *Dir) openUnchanged(f *File) rangeReader {
	fd, ok := d.current.Load().openCached(f.name)
	if !ok {
		return nil
	}
	var stat syscall.Stat_t
	if syscall.Fstat(fd, &stat) != nil || !f.version.describes(&stat) {
		closeDescriptor(fd)
		return nil
	}
	file := &descriptor{fd: fd, end: f.size, name: f.name}
	file.cleanup = runtime.AddCleanup(file, closeDescriptor, fd) // nobody closes the body of a handler that timed out
	return file
}

// openCached has the kernel confine the name as os.Root does.
func (r *openedRoot) openCached(name string) (fd int, ok bool) {
	if strings.Contains(name, "\x00") {
		return -1, false
	}
	path := make([]byte, 0, 256) // on the stack, unlike that of unix.Openat2
	path = append(path, name...)
	path = append(path, 0)
	how := unix.OpenHow{
		Flags:   uint64(openFlags | unix.O_CLOEXEC | unix.O_LARGEFILE),
		Resolve: unix.RESOLVE_BENEATH | unix.RESOLVE_NO_MAGICLINKS | resolveCached,
	}
	result, _, errno := syscall.Syscall6(unix.SYS_OPENAT2, r.fd,
		uintptr(unsafe.Pointer(&path[0])), uintptr(unsafe.Pointer(&how)), unix.SizeofOpenHow, 0, 0)
	runtime.KeepAlive(r)
	return int(result), errno == 0
}

func (v *version) describes(stat *syscall.Stat_t) bool {
	return stat.Mode&syscall.S_IFMT == syscall.S_IFREG &&
		v.stamp == stampOfStat(stat) && v.size == stat.Size && v.modified == stat.Mtim.Nano()
}

func closeDescriptor(fd int) { _ = syscall.Close(fd) } // nothing was written

func (d *descriptor) setRange(r byteRange) {
	d.offset = r.start
	d.end = r.start + r.length
}

func (d *descriptor) Read(p []byte) (int, error) {
	if d.offset >= d.end {
		return 0, io.EOF
	}
	n, err := d.ReadAt(p[:min(int64(len(p)), d.end-d.offset)], d.offset)
	d.offset += int64(n)
	return n, err
}

func (d *descriptor) ReadAt(p []byte, offset int64) (int, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.fd < 0 {
		return 0, fs.ErrClosed
	}
	return readFull(uintptr(d.fd), p, offset)
}

func (d *descriptor) sendTo(dst Destination, size int64) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.fd < 0 {
		return readError(d.name, fs.ErrClosed)
	}
	size = min(size, d.end-d.offset)
	t := transfer{dst: dst, fd: uintptr(d.fd), name: d.name, offset: d.offset, end: d.offset + size}
	d.offset = t.end
	return t.run()
}

func (d *descriptor) Close() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.fd < 0 {
		return fs.ErrClosed
	}
	d.cleanup.Stop()
	closeDescriptor(d.fd)
	d.fd = -1
	return nil
}
