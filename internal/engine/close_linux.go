package engine

import (
	"bytes"
	"net"
	"os"

	"golang.org/x/sys/unix"
)

// Close closes the socket at once, also after Detach.
func (c *Conn) Close() error {
	c.mu.Lock()
	if c.extra == nil || c.extra.detached == nil {
		return c.closeAndUnlock()
	}
	detached := c.extra.detached
	c.mu.Unlock()
	return detached.Close()
}

// close leaves a detached socket alone.
func (c *Conn) close() error {
	c.mu.Lock()
	return c.closeAndUnlock()
}

func (c *Conn) closeAndUnlock() (err error) {
	fd := int(c.fd)
	if fd < 0 {
		c.mu.Unlock()
		return net.ErrClosed
	}
	if c.flags&closeFollows != 0 {
		shutdownNow(fd) // a close over unread input would drop what is being held
	}
	inSendfile := c.extra != nil && c.extra.inSendfile
	wasIdle := c.call == idle
	c.fd = -1
	c.dropInput()
	c.wakeWaiters()
	c.hangUpAndUnlock()
	if wasIdle {
		c.loop.enqueue(c)
	}
	if inSendfile {
		return nil
	}
	// Closing also leaves epoll. If a forked child delays that, the tag is stale.
	return os.NewSyscallError("close", closeNow(fd))
}

// Detach moves the socket off the loop into an ordinary connection, and closes c. If it
// fails, the socket is closed too. early, which the caller may keep, is input that the loop
// has read ahead. It comes before what conn reads.
func (c *Conn) Detach() (conn net.Conn, early []byte, _ error) {
	c.mu.Lock()
	if c.fd < 0 {
		c.mu.Unlock()
		return nil, nil, net.ErrClosed
	}
	if c.flags&watchesInput != 0 {
		_ = c.loop.poller.control(unix.EPOLL_CTL_DEL, int(c.fd), 0, c.tag) // it is registered
	}
	if c.input != 0 {
		early = bytes.Clone(c.heldInput().unread) // if that is its end, the socket shows it again
	}
	fd, err := unix.FcntlInt(uintptr(c.fd), unix.F_DUPFD_CLOEXEC, 0)
	_ = c.closeAndUnlock() // the copy, if there is one, keeps the socket open
	if err != nil {
		return nil, nil, os.NewSyscallError("fcntl", err)
	}
	file := os.NewFile(uintptr(fd), "socket")
	defer file.Close()
	conn, err = net.FileConn(file)
	if err != nil {
		return nil, nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.needExtra().detached = conn
	return conn, early, nil
}
