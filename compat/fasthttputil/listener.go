package fasthttputil

import (
	"fmt"
	"net"
	"sync"
)

// ErrInmemoryListenerClosed is the error of every method of a closed InmemoryListener.
var ErrInmemoryListenerClosed = fmt.Errorf("fasthttputil: inmemorylistener is already closed: %w", net.ErrClosed)

// InmemoryListener is a net.Listener whose connections are PipeConns. Its methods
// may be called concurrently.
type InmemoryListener struct {
	conns  chan net.Conn
	closed chan struct{}

	mu   sync.Mutex
	addr net.Addr
}

// NewInmemoryListener returns an open listener.
func NewInmemoryListener() *InmemoryListener {
	return &InmemoryListener{conns: make(chan net.Conn), closed: make(chan struct{})}
}

// SetLocalAddr sets the address of the listener, and of its end of each later connection.
func (ln *InmemoryListener) SetLocalAddr(localAddr net.Addr) {
	ln.mu.Lock()
	defer ln.mu.Unlock()
	ln.addr = localAddr
}

// Addr returns what SetLocalAddr has set, or a placeholder.
func (ln *InmemoryListener) Addr() net.Addr {
	ln.mu.Lock()
	defer ln.mu.Unlock()
	if ln.addr == nil {
		return memoryAddr{"inmemory", "InmemoryListener"}
	}
	return ln.addr
}

// Accept waits for the next Dial.
func (ln *InmemoryListener) Accept() (net.Conn, error) {
	select {
	case conn := <-ln.conns:
		return conn, nil
	case <-ln.closed:
		return nil, ErrInmemoryListenerClosed
	}
}

// Dial returns a new connection, once it has been accepted.
func (ln *InmemoryListener) Dial() (net.Conn, error) { return ln.DialWithLocalAddr(nil) }

// DialWithLocalAddr is Dial for a client that has the address local.
func (ln *InmemoryListener) DialWithLocalAddr(local net.Addr) (net.Conn, error) {
	pipe := NewPipeConns()
	own := ln.Addr()
	pipe.SetAddresses(local, own, own, local)
	select {
	case ln.conns <- pipe.Conn2():
		return pipe.Conn1(), nil
	case <-ln.closed:
		return nil, ErrInmemoryListenerClosed
	}
}

// Close fails Accept and Dial. Connections stay open.
func (ln *InmemoryListener) Close() error {
	ln.mu.Lock()
	defer ln.mu.Unlock()
	select {
	case <-ln.closed:
		return ErrInmemoryListenerClosed
	default:
		close(ln.closed)
		return nil
	}
}
