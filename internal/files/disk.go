package files

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"sync/atomic"
	"syscall"
)

// openFlags keep a FIFO or a terminal that has just taken a file's place from
// blocking or adopting the process. They also save package os four calls of fcntl.
const openFlags = os.O_RDONLY | syscall.O_NONBLOCK | syscall.O_NOCTTY

// Disk is all of the system's files, by their native paths.
type Disk struct{}

// Stat follows symbolic links.
func (Disk) Stat(name string) (fs.FileInfo, error) {
	warmPath(name)
	return os.Stat(name)
}

// Open returns an *os.File.
func (Disk) Open(name string) (fs.File, error) { return os.OpenFile(name, openFlags, 0) }

// A Dir is the files beneath a directory. Unlike the FS of an os.Root it takes names
// that are not UTF-8, and notices when a deployment replaces the directory.
type Dir struct {
	path    string
	current atomic.Pointer[openedRoot]
}

// An openedRoot is closed by the collector, which knows when its last user has gone.
type openedRoot struct {
	*os.Root
	info fs.FileInfo
	dir  *os.File // the same directory, since a Root does not show its descriptor
	fd   uintptr  // of dir
}

// OpenDir opens the directory at path.
func OpenDir(path string) (*Dir, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	d := &Dir{path: path}
	return d, d.follow()
}

// follow makes current the directory that is at the path now.
func (d *Dir) follow() error {
	info, err := os.Stat(d.path)
	switch current := d.current.Load(); {
	case err != nil:
		return err
	case !info.IsDir():
		return &fs.PathError{Op: "open", Path: d.path, Err: syscall.ENOTDIR}
	case current != nil && os.SameFile(info, current.info):
		return nil
	}
	root, err := openRoot(d.path)
	if err != nil {
		return err
	}
	d.current.Store(root)
	return nil
}

func openRoot(path string) (*openedRoot, error) {
	root, err := os.OpenRoot(path)
	if err != nil {
		return nil, err
	}
	dir, err := root.Open(".")
	if err != nil {
		root.Close()
		return nil, err
	}
	info, err := dir.Stat()
	if err != nil {
		dir.Close()
		root.Close()
		return nil, err
	}
	return &openedRoot{Root: root, info: info, dir: dir, fd: dir.Fd()}, nil
}

// Stat follows the symbolic links that stay beneath the directory.
func (d *Dir) Stat(name string) (fs.FileInfo, error) {
	warmPath(d.path + "/" + name)
	if err := d.follow(); err != nil {
		return nil, err
	}
	info, err := d.current.Load().Stat(name)
	return info, hideEscape(err)
}

// Open returns an *os.File, from the directory that the latest Stat found.
func (d *Dir) Open(name string) (fs.File, error) {
	file, err := d.current.Load().OpenFile(name, openFlags, 0)
	if err != nil {
		return nil, hideEscape(err)
	}
	return file, nil
}

// hideEscape turns the refusals of os.Root, which has no names for them, into a missing file.
func hideEscape(err error) error {
	if _, fromSystem := errors.AsType[syscall.Errno](err); err != nil && !fromSystem {
		return fs.ErrNotExist
	}
	return err
}

// IsMissing reports whether err means that there is no file to serve by that name.
func IsMissing(err error) bool {
	for _, missing := range [...]error{fs.ErrNotExist, fs.ErrInvalid, syscall.ENOTDIR, syscall.ENAMETOOLONG, syscall.ELOOP, syscall.EINVAL, syscall.EILSEQ} {
		if errors.Is(err, missing) {
			return true
		}
	}
	return false
}
