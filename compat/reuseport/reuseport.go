// Package reuseport opens TCP listeners that share one port.
package reuseport

import (
	"net"

	"github.com/tinehttp/tine/reuseport"
)

// ErrNoReusePort is the error of Listen on a system that cannot share a port.
type ErrNoReusePort = reuseport.ErrNoReusePort

// Listen is net.Listen with SO_REUSEPORT, for "tcp4", "tcp6" or "tcp".
func Listen(network, addr string) (net.Listener, error) { return reuseport.Listen(network, addr) }
