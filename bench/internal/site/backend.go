package site

import (
	"fmt"
	"io"
	"net"
)

const (
	backendRoundTrips  = 3
	backendMessageSize = 64
	backendIdleConns   = 64 // more than any workload uses at once
)

// Backend is a pool of connections to an echo server, which stands in for a
// database. Any goroutine may use it.
type Backend struct {
	addr string
	idle chan *backendConn
}

type backendConn struct {
	net.Conn
	message [backendMessageSize]byte
}

// NewBackend returns an empty pool that dials addr when it needs a connection.
func NewBackend(addr string) *Backend {
	return &Backend{addr: addr, idle: make(chan *backendConn, backendIdleConns)}
}

// Query makes three round trips on one pooled connection.
func (b *Backend) Query() error {
	c, err := b.take()
	if err != nil {
		return fmt.Errorf("connect to the backend: %w", err)
	}
	for range backendRoundTrips {
		if err := c.roundTrip(); err != nil {
			c.Close()
			return fmt.Errorf("query the backend: %w", err)
		}
	}
	select {
	case b.idle <- c:
	default:
		c.Close()
	}
	return nil
}

func (b *Backend) take() (*backendConn, error) {
	select {
	case c := <-b.idle:
		return c, nil
	default:
	}
	conn, err := net.Dial("tcp", b.addr)
	if err != nil {
		return nil, err
	}
	return &backendConn{Conn: conn}, nil
}

func (c *backendConn) roundTrip() error {
	if _, err := c.Write(c.message[:]); err != nil {
		return err
	}
	_, err := io.ReadFull(c, c.message[:])
	return err
}
