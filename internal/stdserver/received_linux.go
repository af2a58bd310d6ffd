package stdserver

import (
	"net"

	"golang.org/x/sys/unix"
)

// received returns how many bytes have arrived on conn, or noHead if that is unknown.
func received(conn *net.TCPConn) int64 {
	n := int64(noHead)
	control(conn, func(fd int) {
		if info, err := unix.GetsockoptTCPInfo(fd, unix.IPPROTO_TCP, unix.TCP_INFO); err == nil {
			n = int64(info.Bytes_received)
		}
	})
	return n
}

// consumed is received without the bytes that have not been read yet.
func consumed(conn *net.TCPConn) int64 {
	n := received(conn)
	control(conn, func(fd int) {
		if unread, err := unix.IoctlGetInt(fd, unix.SIOCINQ); err == nil && n != noHead {
			n = max(n-int64(unread), 0)
		}
	})
	return n
}

func control(conn *net.TCPConn, f func(fd int)) {
	if raw, err := conn.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { f(int(fd)) }) // fails only when closed
	}
}
