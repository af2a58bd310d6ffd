package transport_test

import (
	"crypto/tls"
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tinehttp/tine"
	st "github.com/tinehttp/tine/internal/servertest"
	"github.com/tinehttp/tine/tinetest"
)

// A racingConn has concurrent run just before the server's nth setting of a write
// deadline takes effect. Its writes take a byte and time out, until then.
type racingConn struct {
	net.Conn
	concurrent func()
	left       atomic.Int32
	done       chan struct{}

	mu       sync.Mutex
	deadline time.Time
}

func (c *racingConn) SetWriteDeadline(deadline time.Time) error {
	if c.left.Add(-1) == 0 {
		go func() {
			c.concurrent()
			close(c.done)
		}()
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

func (c *racingConn) Write(p []byte) (int, error) {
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
			conn := &racingConn{Conn: near, done: make(chan struct{})}
			want := time.Now().Add(time.Hour)
			server := &tine.Server{Handler: func(ctx *tine.RequestCtx) {
				conn.concurrent = func() { _ = ctx.SetWriteDeadline(want) }
				conn.left.Store(test.nth)
				test.act(ctx)
				<-conn.done
				if !conn.deadline.Equal(want) {
					t.Errorf("the deadline is %v, want %v", conn.deadline, want)
				}
			}}
			go func() { _, _ = far.Write([]byte(st.Get("/"))) }()
			if err := server.ServeConn(conn); !errors.Is(err, net.ErrClosed) {
				t.Errorf("got %v, want the write's failure", err)
			}
		})
	}
}

func TestStalledReaderIsCut(t *testing.T) {
	st.EachDriverParallel(t, func(t *testing.T, d st.Driver) {
		failed := make(chan error, 1)
		s := st.Serve(t, d, &tine.Server{StallTimeout: 200 * time.Millisecond, Handler: func(ctx *tine.RequestCtx) {
			_ = ctx.Flush()
			_, err := io.Copy(ctx, st.Zeros{})
			failed <- err
		}})
		c := s.Dial().Send(st.Get("/"))
		if err := st.Await(t, "the write to fail", failed); !st.IsTimeout(err) {
			t.Errorf("the handler got %v", err)
		}
		if _, err := io.Copy(io.Discard, c.ReceiveHead("GET").Body); err == nil {
			t.Error("the cut response looks whole")
		}
	})
}

func TestStallIsNotChargedToTheNextConnection(t *testing.T) {
	id := st.Cert()
	config := &tls.Config{Certificates: []tls.Certificate{st.Must(tls.X509KeyPair(id.CertPEM, id.KeyPEM))}}
	server := &tine.Server{StallTimeout: 50 * time.Millisecond, Handler: func(ctx *tine.RequestCtx) { ctx.SetBodyStream(st.Zeros{}, -1) }}
	for range 5 {
		for _, request := range []string{st.Get("/"), st.Head("POST", "/", "Expect: 100-continue", "Content-Length: 1")} {
			near, far := tinetest.Pipe()
			served := make(chan error, 1)
			go func() { served <- server.ServeConn(tls.Server(far, config)) }()
			c := st.NewClient(t, tls.Client(near, id.Client)).Send(request)
			if request != st.Get("/") {
				c.Expect(100, "")
				c.Close()
			}
			_ = st.Await(t, "the connection's end", served)
		}
	}
}
