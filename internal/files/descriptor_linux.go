package files

import (
	"io"
	"io/fs"
	"runtime"
	"sync"
	"sync/atomic"
	"syscall"
)

// A descriptor is an open file that responses can share, since none uses its position.
// An *os.File would cost three more system calls, and several allocations.
type descriptor struct {
	fd      uintptr
	users   atomic.Int32 // it is closed at zero
	warmEnd atomic.Int64 // the bytes before it, within the first window, have been fetched
	cleanup runtime.Cleanup
}

// newDescriptor returns a descriptor with one user.
func newDescriptor(fd uintptr) *descriptor {
	d := &descriptor{fd: fd}
	d.users.Store(1)
	d.cleanup = runtime.AddCleanup(d, closeDescriptor, fd) // nobody closes the body of a handler that timed out
	return d
}

// acquire adds a user, unless d has been closed.
func (d *descriptor) acquire() bool {
	for users := d.users.Load(); users > 0; users = d.users.Load() {
		if d.users.CompareAndSwap(users, users+1) {
			return true
		}
	}
	return false
}

func (d *descriptor) release() {
	if d.users.Add(-1) == 0 {
		d.cleanup.Stop()
		closeDescriptor(d.fd)
	}
}

func closeDescriptor(fd uintptr) { _ = syscall.Close(int(fd)) } // nothing was written

// A descriptorReader is one response's use of a descriptor. It is not recycled, so that a
// wrapper's second Close does no harm.
type descriptorReader struct {
	mu          sync.Mutex  // held while file is in use, so that Close cannot give its number to another
	file        *descriptor // nil once closed
	offset, end int64       // what is left for Read
	name        string
}

func (r *descriptorReader) setRange(part byteRange) {
	r.offset = part.start
	r.end = part.start + part.length
}

func (r *descriptorReader) Read(p []byte) (int, error) {
	if r.offset >= r.end {
		return 0, io.EOF
	}
	n, err := r.ReadAt(p[:min(int64(len(p)), r.end-r.offset)], r.offset)
	r.offset += int64(n)
	return n, err
}

func (r *descriptorReader) ReadAt(p []byte, offset int64) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.file == nil {
		return 0, fs.ErrClosed
	}
	return readFull(r.file.fd, p, offset)
}

func (r *descriptorReader) sendTo(dst Destination, size int64) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.file == nil {
		return readError(r.name, fs.ErrClosed)
	}
	t := transfer{dst: dst, fd: r.file.fd, name: r.name, offset: r.offset}
	t.end = r.offset + min(size, r.end-r.offset)
	r.offset = t.end

	// What another request has fetched within shareTime is still in memory.
	t.warmEnd = min(r.file.warmEnd.Load(), t.end)
	if t.offset == 0 && t.warmEnd == 0 {
		t.fetch()
		r.file.warmEnd.Store(t.warmEnd)
	}
	return t.run()
}

func (r *descriptorReader) Close() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.file == nil {
		return fs.ErrClosed
	}
	r.file.release()
	r.file = nil
	return nil
}
