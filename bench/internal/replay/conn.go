package replay

import (
	"bytes"
	"io"
	"net"
	"sync/atomic"
	"time"

	"golang.org/x/sys/cpu"

	"github.com/tinehttp/tine/bench/internal/site"
)

var (
	serverAddr = &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: 8080}
	clientAddr = &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: 40000}

	// answerMark ends the right body and occurs nowhere else in an answer. Counting
	// one byte is cheap, and works however a server cuts or joins its writes.
	answerMark = []byte(site.Hello[len(site.Hello)-1:])
)

// A conn is one HTTP/1 client's successive connections. It never blocks, so its
// deadlines do nothing. Read and Write share no field, and may run at once.
type conn struct {
	player  *Player
	request []byte

	unread   []byte // of the current request
	requests int64  // after the current one
	answers  int64
	isOpen   atomic.Bool

	_ cpu.CacheLinePad
}

func (c *conn) open(requests int64) net.Conn {
	c.unread = nil
	c.requests = requests
	c.answers = 0
	c.isOpen.Store(true)
	return c
}

// Read returns one request at most, so that no server can answer in batches.
func (c *conn) Read(p []byte) (int, error) {
	if len(c.unread) == 0 {
		if c.requests == 0 {
			return 0, io.EOF
		}
		c.requests--
		c.unread = c.request
	}
	n := copy(p, c.unread)
	c.unread = c.unread[n:]
	return n, nil
}

func (c *conn) Write(p []byte) (int, error) {
	c.answers += int64(bytes.Count(p, answerMark))
	return len(p), nil
}

func (c *conn) Close() error {
	if !c.isOpen.Swap(false) {
		return net.ErrClosed
	}
	c.player.answered.Add(c.answers)
	c.player.connect(c)
	return nil
}

func (*conn) LocalAddr() net.Addr              { return serverAddr }
func (*conn) RemoteAddr() net.Addr             { return clientAddr }
func (*conn) SetDeadline(time.Time) error      { return nil }
func (*conn) SetReadDeadline(time.Time) error  { return nil }
func (*conn) SetWriteDeadline(time.Time) error { return nil }
