package servertest

import (
	"net"
	"syscall"
	"testing"
)

// RawSocket returns a socket, which the caller closes, and a function that connects it to a
// port on loopback. Such a client takes no heap, and can be made before descriptors run out.
func RawSocket(t *testing.T) (fd int, connect func(net.Addr)) {
	fd = Must(syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0))
	return fd, func(addr net.Addr) {
		to := &syscall.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}, Port: addr.(*net.TCPAddr).Port}
		if err := syscall.Connect(fd, to); err != nil {
			t.Fatal(err)
		}
	}
}
