package files

import (
	"io/fs"
	"os"
	"time"
)

// clockTick is the most by which a file system's clock lags behind ours.
const clockTick = 16 * time.Millisecond

// A stamp is what a file system itself records of a file. The modification time is
// no such thing: build tools and copies set it as they like. It is zero for a file
// that is not on a disk.
type stamp struct {
	device, inode uint64
	changed       int64 // the change time, in nanoseconds
}

// hasTime reports whether each change gives a new time. Whole seconds are either too
// coarse for that, or come from an image, whose builder chose them.
func (s stamp) hasTime() bool { return s.changed%int64(time.Second) != 0 }

func (s stamp) time() time.Time { return time.Unix(0, s.changed) }

// age is never negative, though a file server's clock may be ahead.
func (s stamp) age() time.Duration { return time.Since(s.time()).Abs() }

// lastPathChange returns the latest second in which path came to lead elsewhere: a link in
// it was made, or a directory was moved. A deployment does that without a change to any file.
func lastPathChange(path string) (second int64) {
	for end := 1; end <= len(path); end++ {
		if end < len(path) && !os.IsPathSeparator(path[end]) {
			continue
		}
		info, err := os.Lstat(path[:end])
		if err != nil {
			continue
		}
		// A new entry sets both times of its directory, and a move only the change time.
		changed := stampOf(nil, info).time().Unix()
		if info.Mode().Type() == fs.ModeSymlink || changed != info.ModTime().Unix() {
			second = max(second, changed)
		}
	}
	return second
}
