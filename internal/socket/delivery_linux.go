package socket

import (
	"net"

	"golang.org/x/sys/unix"
)

// Delivery returns how many bytes the peer has acknowledged, and whether more are on
// their way to it. None are once the connection has broken or been closed. It reports
// false if conn is no TCP connection, or hides its socket.
func Delivery(conn net.Conn) (acked int64, pending, known bool) {
	raw := exposed(conn)
	if raw == nil {
		return 0, false, false
	}
	var info *unix.TCPInfo
	var err error
	if raw.Control(func(fd uintptr) { info, err = unix.GetsockoptTCPInfo(int(fd), unix.IPPROTO_TCP, unix.TCP_INFO) }) != nil {
		return 0, false, true
	}
	if err != nil {
		return 0, false, false
	}
	pending = info.State != unix.BPF_TCP_CLOSE && (info.Unacked > 0 || info.Notsent_bytes > 0)
	return int64(info.Bytes_acked), pending, true
}
