//go:build linux || darwin || freebsd

package admin

import (
	"cmp"
	"errors"
	"io/fs"
	"net"
	"syscall"
)

var errUnsupported error

func ownerOf(info fs.FileInfo) int { return int(info.Sys().(*syscall.Stat_t).Uid) }

func isAlive(pid int) bool { return !errors.Is(syscall.Kill(pid, 0), syscall.ESRCH) }

// peerOf returns the user at the other end, as the kernel recorded it.
func peerOf(conn *net.UnixConn) (uid int, err error) {
	raw, err := conn.SyscallConn()
	if err != nil {
		return -1, err
	}
	controlErr := raw.Control(func(fd uintptr) { uid, err = peerUID(int(fd)) })
	return uid, cmp.Or(controlErr, err)
}
