package socket

import (
	"net"
	"syscall"

	"golang.org/x/sys/unix"
)

// LimitUnsent keeps about n unsent bytes in the kernel, so that a writer is woken
// after that little progress. It reports false if conn hides its TCP socket.
func LimitUnsent(conn net.Conn, n int) bool {
	return control(conn, func(fd int) error { return unix.SetsockoptInt(fd, unix.IPPROTO_TCP, unix.TCP_NOTSENT_LOWAT, n) })
}

// Undelivered returns how many written bytes the peer has not acknowledged. It
// reports false if conn hides its socket.
func Undelivered(conn net.Conn) (n int, ok bool) {
	ok = control(conn, func(fd int) (err error) {
		n, err = unix.IoctlGetInt(fd, unix.SIOCOUTQ)
		return err
	})
	return n, ok
}

// control reports whether it could call f on the socket, and f succeeded.
func control(conn net.Conn, f func(fd int) error) (ok bool) {
	exposed, _ := conn.(interface{ Control(func(fd uintptr)) error })
	if system, isSocket := conn.(syscall.Conn); isSocket {
		exposed, _ = system.SyscallConn()
	}
	return exposed != nil && exposed.Control(func(fd uintptr) { ok = f(int(fd)) == nil }) == nil && ok
}
