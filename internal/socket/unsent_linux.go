package socket

import (
	"net"
	"syscall"

	"golang.org/x/sys/unix"
)

// LimitUnsent keeps about n unsent bytes in the kernel, so that a writer is woken
// after that little progress. It reports false if conn hides its TCP socket.
func LimitUnsent(conn net.Conn, n int) (ok bool) {
	exposed, isSocket := conn.(syscall.Conn)
	if !isSocket {
		return false
	}
	raw, err := exposed.SyscallConn()
	if err != nil {
		return false
	}
	err = raw.Control(func(fd uintptr) {
		ok = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_NOTSENT_LOWAT, n) == nil
	})
	return ok && err == nil
}
