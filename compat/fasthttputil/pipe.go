// Package fasthttputil provides connections in memory.
package fasthttputil

import (
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"sync/atomic"

	"github.com/tinehttp/tine/tinetest"
)

var (
	// ErrConnectionClosed is the error of a write to a closed pipe, or of a second Close.
	ErrConnectionClosed = errors.New("fasthttputil: connection closed")
	// ErrTimeout is the error of a read or a write past its deadline.
	ErrTimeout = &timeoutError{}
)

type timeoutError struct{}

func (*timeoutError) Error() string        { return "fasthttputil: timeout" }
func (*timeoutError) Timeout() bool        { return true }
func (*timeoutError) Is(target error) bool { return target == os.ErrDeadlineExceeded }

// PipeConns is a connection in memory. Each direction buffers 256 KiB.
type PipeConns struct {
	ends   [2]pipeConn
	closed atomic.Bool

	mu sync.Mutex // for the addresses of both ends
}

// NewPipeConns returns an open pipe.
func NewPipeConns() *PipeConns {
	pc := new(PipeConns)
	first, second := tinetest.Pipe()
	pc.ends = [2]pipeConn{{Conn: first, pipe: pc}, {Conn: second, pipe: pc}}
	return pc
}

// Conn1 returns one end. It reads what is written to Conn2.
func (pc *PipeConns) Conn1() net.Conn { return &pc.ends[0] }

// Conn2 returns the other end. It reads what is written to Conn1.
func (pc *PipeConns) Conn2() net.Conn { return &pc.ends[1] }

// SetAddresses sets what the two ends report. Nil stands for the address "pipe".
func (pc *PipeConns) SetAddresses(localAddr1, remoteAddr1, localAddr2, remoteAddr2 net.Addr) {
	pc.mu.Lock()
	defer pc.mu.Unlock()
	pc.ends[0].local = localAddr1
	pc.ends[0].remote = remoteAddr1
	pc.ends[1].local = localAddr2
	pc.ends[1].remote = remoteAddr2
}

// Close ends both directions, as the Close of either end does. What has been
// written can still be read.
func (pc *PipeConns) Close() error {
	if pc.closed.Swap(true) {
		return nil // each end closes its own
	}
	return errors.Join(pc.ends[0].CloseWrite(), pc.ends[1].CloseWrite())
}

type pipeConn struct {
	*tinetest.Conn
	pipe          *PipeConns
	local, remote net.Addr
}

func (c *pipeConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	return n, translate(err, io.EOF)
}

func (c *pipeConn) Write(p []byte) (int, error) {
	n, err := c.Conn.Write(p)
	return n, translate(err, ErrConnectionClosed)
}

func translate(err, closed error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, os.ErrDeadlineExceeded):
		return ErrTimeout
	}
	return closed
}

func (c *pipeConn) Close() error         { return c.pipe.Close() }
func (c *pipeConn) LocalAddr() net.Addr  { return c.address(&c.local) }
func (c *pipeConn) RemoteAddr() net.Addr { return c.address(&c.remote) }

func (c *pipeConn) address(set *net.Addr) net.Addr {
	c.pipe.mu.Lock()
	defer c.pipe.mu.Unlock()
	if *set == nil {
		return memoryAddr{"pipe", "pipe"}
	}
	return *set
}

type memoryAddr struct{ network, text string }

func (a memoryAddr) Network() string { return a.network }
func (a memoryAddr) String() string  { return a.text }
