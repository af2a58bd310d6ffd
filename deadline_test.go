package tine_test

import (
	"errors"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tinehttp/tine"
)

// A contestedConn has rival run just before the server's nth setting of a write
// deadline takes effect. Its writes take a byte and time out, until then.
type contestedConn struct {
	net.Conn
	rival func()
	left  atomic.Int32
	done  chan struct{}

	mu       sync.Mutex
	deadline time.Time
}

func (c *contestedConn) SetWriteDeadline(deadline time.Time) error {
	if c.left.Add(-1) == 0 {
		go func() { c.rival(); close(c.done) }()
		select {
		case <-c.done:
		case <-time.After(50 * time.Millisecond): // the server makes it wait its turn
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.deadline = deadline
	return nil
}

func (c *contestedConn) Write(p []byte) (int, error) {
	if c.left.Load() > 0 {
		return min(len(p), 1), os.ErrDeadlineExceeded
	}
	<-c.done
	return 0, net.ErrClosed
}

func TestWriteDeadlineFromAnotherGoroutineStands(t *testing.T) {
	flush := func(ctx *tine.RequestCtx) { _ = ctx.Flush() }
	for name, test := range map[string]struct {
		nth int32
		act tine.RequestHandler
	}{
		"as a write starts":        {1, flush},
		"as it is tried again":     {2, flush},
		"as it is given more time": {3, flush},
		"as Conn is lent":          {1, func(ctx *tine.RequestCtx) { ctx.Conn() }},
	} {
		t.Run(name, func(t *testing.T) {
			near, far := net.Pipe()
			defer far.Close()
			conn, want := &contestedConn{Conn: near, done: make(chan struct{})}, time.Now().Add(time.Hour)
			server := &tine.Server{Handler: func(ctx *tine.RequestCtx) {
				conn.rival = func() { _ = ctx.SetWriteDeadline(want) }
				conn.left.Store(test.nth)
				test.act(ctx)
				if <-conn.done; !conn.deadline.Equal(want) {
					t.Errorf("the deadline is %v, want %v", conn.deadline, want)
				}
			}}
			go func() { _, _ = far.Write([]byte(get("/"))) }()
			if err := server.ServeConn(conn); !errors.Is(err, net.ErrClosed) {
				t.Errorf("got %v, want the write's failure", err)
			}
		})
	}
}
