//go:build !linux

package transport

import "net"

// loopDriver takes no connection on a system without epoll.
type loopDriver struct{}

func forLoop(ln net.Listener) (net.Listener, error) { return ln, nil }

func (*loopDriver) acceptDirectly(*Group, net.Listener) (direct bool, _ error) { return false, nil }

func (*loopDriver) adopt(*Group, net.Conn) bool { return false }
func (*loopDriver) wakeAll()                    {}
func (*loopDriver) visit(func(*Conn, net.Conn)) {}
func (*loopDriver) closeAll()                   {}
func (*loopDriver) stop() <-chan struct{}       { return nil }
