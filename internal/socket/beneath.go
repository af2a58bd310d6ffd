package socket

import (
	"net"
	"reflect"
)

// maxWrappers ends the search beneath a connection that names itself as its own base.
const maxWrappers = 8

type lingerer interface{ SetLinger(seconds int) error }

// Beneath returns the TCP connection under conn's wrappers, or else the innermost
// connection that it finds. It is for socket options, never for reads and writes.
func Beneath(conn net.Conn) net.Conn {
	for range maxWrappers {
		if _, isTCP := conn.(lingerer); isTCP {
			break
		}
		inner := unwrap(conn)
		if inner == nil {
			break
		}
		conn = inner
	}
	return conn
}

// unwrap returns nil if conn is no wrapper. Most wrappers, netutil.LimitListener's for
// one, have no NetConn method and only embed a net.Conn.
func unwrap(conn net.Conn) net.Conn {
	if wrapper, ok := conn.(interface{ NetConn() net.Conn }); ok {
		return wrapper.NetConn()
	}
	value := reflect.Indirect(reflect.ValueOf(conn))
	if value.Kind() != reflect.Struct {
		return nil
	}
	field, found := value.Type().FieldByName("Conn")
	if !found {
		return nil
	}
	embedded, err := value.FieldByIndexErr(field.Index)
	if err != nil || !embedded.CanInterface() {
		return nil
	}
	inner, _ := embedded.Interface().(net.Conn)
	return inner
}

// ResetOnClose sets whether closing conn, or the end of the process, resets the
// connection. It does nothing unless there is a TCP connection beneath conn.
func ResetOnClose(conn net.Conn, reset bool) {
	seconds := -1
	if reset {
		seconds = 0
	}
	if tcp, ok := Beneath(conn).(lingerer); ok {
		_ = tcp.SetLinger(seconds) // it fails only on a closed connection
	}
}
