package files

import (
	"runtime"
	"strings"
	"sync/atomic"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	// shareTime is how long the requests for a popular file share one descriptor. Opening
	// and closing it for each would be a sixth of the cost of sending 100 KiB.
	shareTime = 20 * time.Millisecond

	// maxShared bounds the descriptors that the process keeps open for that.
	maxShared = 64
)

var (
	epoch       = time.Now()
	sharedCount atomic.Int32
)

// A recentOpen is the last opening of a large file.
type recentOpen struct {
	at     atomic.Int64 // since epoch
	shared atomic.Pointer[descriptor]
}

// openUnchanged opens f again, with as few system calls as there can be. It returns nil if
// the name now leads to another version, if the path is not in the kernel's cache, and after
// any error. Dir.Open then decides.
func (d *Dir) openUnchanged(f *File) rangeReader {
	if strings.Contains(f.name, "\x00") {
		return nil
	}
	path := make([]byte, 0, 256) // on the stack, unlike the copies that package unix makes
	path = append(path, f.name...)
	path = append(path, 0)

	root := d.current.Load()
	defer runtime.KeepAlive(root)
	file := f.recent.shared.Load()
	if file == nil || !leadsTo(root.fd, path, &f.version) || !file.acquire() {
		file = openVersion(root.fd, path, &f.version)
		if file == nil {
			return nil
		}
		f.recent.shareIfPopular(file)
	}
	return &descriptorReader{file: file, end: f.size, name: f.name}
}

// leadsTo reports whether path still leads to a version. It is not confined, and need not
// be: it opens nothing, and that very file was opened through this path within shareTime.
func leadsTo(dir uintptr, path []byte, v *version) bool {
	const fields = unix.STATX_TYPE | unix.STATX_INO | unix.STATX_SIZE | unix.STATX_CTIME | unix.STATX_MTIME
	var stat unix.Statx_t
	_, _, errno := syscall.Syscall6(unix.SYS_STATX, dir, uintptr(unsafe.Pointer(&path[0])), 0, fields, uintptr(unsafe.Pointer(&stat)), 0)
	found := stamp{device: unix.Mkdev(stat.Dev_major, stat.Dev_minor), inode: stat.Ino, changed: nanoseconds(stat.Ctime)}
	return errno == 0 && found == v.stamp && int64(stat.Size) == v.size && nanoseconds(stat.Mtime) == v.modified
}

func nanoseconds(t unix.StatxTimestamp) int64 { return t.Sec*1e9 + int64(t.Nsec) }

// openVersion has the kernel confine path as os.Root does. It returns nil unless that leads to v.
func openVersion(dir uintptr, path []byte, v *version) *descriptor {
	how := unix.OpenHow{
		Flags:   uint64(openFlags | unix.O_CLOEXEC | unix.O_LARGEFILE),
		Resolve: unix.RESOLVE_BENEATH | unix.RESOLVE_NO_MAGICLINKS | resolveCached,
	}
	fd, _, errno := syscall.Syscall6(unix.SYS_OPENAT2, dir, uintptr(unsafe.Pointer(&path[0])), uintptr(unsafe.Pointer(&how)), unix.SizeofOpenHow, 0, 0)
	if errno != 0 {
		return nil
	}
	var stat syscall.Stat_t
	err := syscall.Fstat(int(fd), &stat)
	isRegular := stat.Mode&syscall.S_IFMT == syscall.S_IFREG
	if err != nil || !isRegular || stampOfStat(&stat) != v.stamp || stat.Size != v.size || stat.Mtim.Nano() != v.modified {
		closeDescriptor(fd)
		return nil
	}
	return newDescriptor(fd)
}

// shareIfPopular offers file to other requests for shareTime, if the last one was as recent.
func (r *recentOpen) shareIfPopular(file *descriptor) {
	now := int64(time.Since(epoch))
	last := r.at.Swap(now)
	if last == 0 || now-last > int64(shareTime) {
		return
	}
	if sharedCount.Add(1) > maxShared || !r.shared.CompareAndSwap(nil, file) {
		sharedCount.Add(-1)
		return
	}
	file.acquire()
	time.AfterFunc(shareTime, func() {
		r.at.Store(int64(time.Since(epoch))) // so that the next request shares again
		r.shared.Store(nil)
		file.release()
		sharedCount.Add(-1)
	})
}
