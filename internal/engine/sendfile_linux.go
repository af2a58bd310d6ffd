package engine

import (
	"errors"
	"io"
	"net"
	"os"

	"golang.org/x/sys/unix"
)

// SendFile is Write for head and then size bytes from offset of the file with that
// descriptor, whose position stays as it is. sent counts both. It returns io.EOF if the file
// has fewer bytes, an error that is syscall.EIO if they cannot be read, and
// errors.ErrUnsupported if the rest has to be copied.
func (c *Conn) SendFile(head []byte, file uintptr, offset, size int64) (sent int64, _ error) {
	return c.sendFile(head, int(file), &offset, size)
}

// sendFile takes a nil offset for a source that cannot seek.
func (c *Conn) sendFile(head []byte, file int, offset *int64, size int64) (sent int64, _ error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.beginWrite(); err != nil {
		return 0, err
	}
	defer c.endWrite()
	var flags uintptr
	if size > 0 {
		flags = unix.MSG_MORE // so that head shares a packet with the file
	}
	n, err := c.writeAll(head, flags)
	sent = int64(n)
	for size > 0 && err == nil {
		n, err = c.trySendFile(file, offset, int(min(size, quantum*fileBytesPerByte)))
		sent += int64(n)
		size -= int64(n)
		if n == 0 && err == nil {
			err = c.awaitRoom()
		}
	}
	return sent, err
}

// trySendFile is tryWrite for a file.
func (c *Conn) trySendFile(file int, offset *int64, size int) (int, error) {
	for c.fd >= 0 {
		if c.exhausted() {
			return 0, nil
		}
		n, err := c.sendfileUnlocked(file, offset, size)
		switch {
		case errors.Is(err, unix.EINTR):
		case errors.Is(err, unix.EAGAIN):
			if !c.extra.visited && c.fd >= 0 { // or the event for room has come meanwhile
				return 0, nil
			}
		case errors.Is(err, unix.EINVAL), errors.Is(err, unix.ENOSYS), errors.Is(err, unix.EOVERFLOW),
			errors.Is(err, unix.EBADF), errors.Is(err, unix.ESPIPE):
			return 0, errors.ErrUnsupported
		case err != nil:
			return 0, os.NewSyscallError("sendfile", err)
		case n == 0:
			return 0, io.EOF
		default:
			c.spend(n / fileBytesPerByte)
			return n, nil
		}
	}
	return 0, net.ErrClosed
}

// sendfileUnlocked lets go of c.mu, which the loop takes, because the disk may be slow. A
// Close meanwhile leaves the descriptor to this call, so it cannot become another client's.
func (c *Conn) sendfileUnlocked(file int, offset *int64, size int) (int, error) {
	socket := int(c.fd)
	x := c.needExtra()
	x.writing = true
	x.inSendfile = true
	x.visited = false
	c.mu.Unlock()
	n, err := unix.Sendfile(socket, file, offset, size)
	c.mu.Lock()
	x.inSendfile = false
	if c.fd < 0 {
		_ = closeNow(socket) // Close has already returned
	}
	return n, err
}
