package socket

import (
	"net"
	"syscall"

	"golang.org/x/sys/unix"
)

// LimitUnsent keeps about n unsent bytes in the kernel, so that a writer is woken
// after that little progress. It reports false if conn hides its TCP socket.
func LimitUnsent(conn net.Conn, n int) (ok bool) {
	exposed, _ := conn.(interface{ Control(func(fd uintptr)) error })
	if system, isSocket := conn.(syscall.Conn); isSocket {
		exposed, _ = system.SyscallConn()
	}
	return exposed != nil && exposed.Control(func(fd uintptr) {
		ok = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_NOTSENT_LOWAT, n) == nil
	}) == nil && ok
}
