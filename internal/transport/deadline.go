package transport

import (
	"net"
	"time"
)

// WriteDeadline returns the write deadline of a connection on the loop, also beneath TLS. It
// is the zero time if there is none, and for any other connection, which cannot be asked.
func WriteDeadline(conn net.Conn) time.Time {
	if onLoop, ok := innermost(conn).(interface{ WriteDeadline() time.Time }); ok {
		return onLoop.WriteDeadline()
	}
	return time.Time{}
}
