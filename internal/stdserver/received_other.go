//go:build !linux

package stdserver

import "net"

func received(*net.TCPConn) int64 { return noHead }

func consumed(*net.TCPConn) int64 { return noHead }
