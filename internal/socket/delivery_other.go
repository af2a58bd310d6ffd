//go:build !linux

package socket

import "net"

// Delivery reports false: what the peer has acknowledged is not known here.
func Delivery(net.Conn) (acked int64, pending, known bool) { return 0, false, false }
