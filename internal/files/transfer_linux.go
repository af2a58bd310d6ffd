package files

import (
	"errors"
	"fmt"
	"io"
	"os"

	"golang.org/x/sys/unix"

	"github.com/tinehttp/tine/internal/buffers"
)

const (
	// window is how much of a file is fetched from the disk at a time.
	window = 2 << 20

	// copySize is how much is copied at a time. With a head and what TLS adds, it fits
	// the 64 KiB that the kernel passes down its stack in one piece.
	copySize = 60 << 10
)

// Transfer sends the next size bytes of body, if that is a regular file, and holds no
// event loop while it waits for the disk. It is for the caller to notice that there were fewer.
// For any other body it does nothing, and reports false.
func Transfer(dst Destination, body io.Reader, size int64) (isFile bool, _ error) {
	switch file := body.(type) {
	case *descriptorReader:
		return true, file.sendTo(dst, size)
	case *os.File:
		return transferFile(dst, file, size)
	}
	return false, nil
}

func transferFile(dst Destination, file *os.File, size int64) (isFile bool, err error) {
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return false, nil //nolint:nilerr // the caller's read meets it again
	}
	offset, err := file.Seek(0, io.SeekCurrent)
	if err != nil {
		return false, nil //nolint:nilerr // some of the kernel's own files can only be read
	}
	raw, err := file.SyscallConn()
	if err != nil {
		return true, err
	}
	closed := raw.Control(func(fd uintptr) {
		t := transfer{dst: dst, fd: fd, name: file.Name(), offset: offset, end: offset + size}
		err = t.run()
	})
	return closed == nil, err
}

// A transfer sends the bytes of a file from offset to end.
type transfer struct {
	dst         Destination
	fd          uintptr
	name        string
	offset, end int64
	warmEnd     int64 // the bytes before it have been fetched
}

func (t *transfer) run() error {
	err := t.sendByKernel()
	if err != nil || t.offset == t.end {
		return err
	}
	return t.copy()
}

// fetch brings the next window into memory once the last has been sent.
func (t *transfer) fetch() {
	if t.offset >= t.warmEnd {
		t.warmEnd = min(t.offset+window, t.end)
		warm(t.fd, t.offset, t.warmEnd-t.offset)
	}
}

func (t *transfer) sendByKernel() error {
	for t.offset < t.end {
		t.fetch()
		sent, err := t.dst.SendFile(t.fd, t.offset, t.warmEnd-t.offset)
		t.offset += sent
		if errors.Is(err, unix.EIO) {
			return readError(t.name, unix.EIO)
		}
		if err != nil || t.offset < t.warmEnd {
			return err
		}
	}
	return nil
}

func (t *transfer) copy() error {
	buf := buffers.Get(int(min(t.end-t.offset, copySize)))
	defer buffers.Put(buf)
	t.dst.ChargeBuffer(cap(buf))
	for t.offset < t.end {
		t.fetch()
		piece := buf[:min(t.warmEnd-t.offset, copySize)]
		n, err := unix.Pread(int(t.fd), piece, t.offset)
		switch {
		case errors.Is(err, unix.EINTR):
			continue
		case err != nil:
			return readError(t.name, err)
		case n == 0:
			return nil
		}
		t.offset += int64(n)
		if _, err := t.dst.Write(piece[:n]); err != nil {
			return err
		}
	}
	return nil
}

func readError(name string, err error) error {
	return fmt.Errorf("read the response body: %w", &os.PathError{Op: "read", Path: name, Err: err})
}
