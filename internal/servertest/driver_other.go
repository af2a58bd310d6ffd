//go:build !linux

package servertest

import "net"

func forLoop(ln net.Listener) net.Listener { return ln }
