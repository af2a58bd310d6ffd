//go:build !linux

package tine

import "net"

// loopDriver takes no connection on a system without epoll.
type loopDriver struct{}

func forLoop(ln net.Listener) (net.Listener, error) { return ln, nil }

func (*loopDriver) acceptDirectly(*service) (direct bool, _ error) { return false, nil }
func (*loopDriver) adopt(*service, net.Conn) bool                  { return false }
func (*loopDriver) wakeAll()                                       {}
func (*loopDriver) visit(func(*connection, net.Conn))              {}
func (*loopDriver) closeAll()                                      {}
func (*loopDriver) stop() <-chan struct{}                          { return nil }
