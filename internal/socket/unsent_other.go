//go:build !linux

package socket

import "net"

// LimitUnsent reports false: only Linux is known to wake a writer late.
func LimitUnsent(net.Conn, int) bool { return false }

// Undelivered reports false: the count is not known here.
func Undelivered(net.Conn) (int, bool) { return 0, false }
