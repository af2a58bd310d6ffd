//go:build unix

package prefork

import (
	"net"
	"os"
	"runtime"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"
)

const canFindAccepted = true

// findAccepted returns the descriptor of some connection that was accepted on one of addrs.
func findAccepted(addrs []net.Addr) (fd int, found bool) {
	dir := "/dev/fd"
	if runtime.GOOS == "linux" {
		dir = "/proc/self/fd"
	}
	entries, _ := os.ReadDir(dir) // without the list there is nothing to wait for
	for _, entry := range entries {
		if fd, err := strconv.Atoi(entry.Name()); err == nil && isAccepted(fd, addrs) {
			return fd, true
		}
	}
	return 0, false
}

// isAccepted changes nothing, so it is safe on a descriptor that has been closed or
// reused.
func isAccepted(fd int, addrs []net.Addr) bool {
	local, err := unix.Getsockname(fd)
	if err != nil || !slices.ContainsFunc(addrs, func(addr net.Addr) bool { return listensFor(addr, local) }) {
		return false
	}
	kind, err := unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_TYPE)
	if err != nil || kind != unix.SOCK_STREAM {
		return false
	}
	_, err = unix.Getpeername(fd) // a listener has no peer, nor has a connection that was reset
	return err == nil
}

// listensFor reports whether a listener on addr accepts the connections to local.
func listensFor(addr net.Addr, local unix.Sockaddr) bool {
	var ip net.IP
	var port int
	switch local := local.(type) {
	case *unix.SockaddrUnix:
		return addr.Network() == "unix" && addr.String() == local.Name
	case *unix.SockaddrInet4:
		ip = local.Addr[:]
		port = local.Port
	case *unix.SockaddrInet6:
		ip = local.Addr[:]
		port = local.Port
	}
	tcp, ok := addr.(*net.TCPAddr)
	return ok && tcp.Port == port && (tcp.IP.IsUnspecified() || tcp.IP.Equal(ip))
}
