package replay

import (
	"cmp"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
)

// A ServeFunc is a server's Serve method. Its handler must answer the routes of package site.
type ServeFunc func(net.Listener) error

// A Player is the clients of one running server. It allocates nothing for a
// request or an HTTP/1 connection. One goroutine at a time may use it.
type Player struct {
	ln      listener
	clients []client
	perConn int64

	unsent   atomic.Int64 // requests that no connection has taken yet
	answered atomic.Int64
	playing  atomic.Int64  // clients that have not run out of requests
	finished chan struct{} // the last of them sends

	stopped  chan struct{} // closed when Serve has returned
	serveErr error
}

// A client has one connection at a time.
type client interface {
	// open returns a connection that makes that many requests, and calls Player.connect when it is closed.
	open(requests int64) net.Conn
}

// Start runs serve on a new goroutine, until Stop.
func Start(serve ServeFunc, shape Shape) *Player {
	p := &Player{
		ln:       listener{backlog: make(chan net.Conn, shape.Clients+1)},
		perConn:  int64(shape.PerConn),
		finished: make(chan struct{}, 1),
		stopped:  make(chan struct{}),
	}
	request := shape.request()
	for range shape.Clients {
		if shape.Streams > 0 {
			p.clients = append(p.clients, newHTTP2Client(p, shape))
		} else {
			p.clients = append(p.clients, &conn{player: p, request: request})
		}
	}
	go func() {
		p.serveErr = serve(&p.ln)
		close(p.stopped)
	}()
	return p
}

// Play makes that many requests and waits until the server has closed the last
// connection. It is an error unless there was one answer for each.
func (p *Player) Play(requests int) error {
	p.unsent.Store(int64(requests))
	p.answered.Store(0)
	p.playing.Store(int64(len(p.clients)))
	for _, c := range p.clients {
		p.connect(c)
	}
	select {
	case <-p.finished:
	case <-p.stopped:
		return fmt.Errorf("the server stopped early: %w", cmp.Or(p.serveErr, net.ErrClosed))
	}
	if answered := p.answered.Load(); answered != int64(requests) {
		return fmt.Errorf("%d requests got %d answers", requests, answered)
	}
	return nil
}

// Stop closes the listener and waits for Serve to return.
func (p *Player) Stop() {
	p.ln.Close()
	<-p.stopped
}

// connect opens c anew if any requests are left for it.
func (p *Player) connect(c client) {
	left := p.unsent.Add(-p.perConn) + p.perConn
	if left > 0 {
		p.ln.backlog <- c.open(min(left, p.perConn))
	} else if p.playing.Add(-1) == 0 {
		p.finished <- struct{}{}
	}
}

// A listener's backlog has room for every client and for the nil that means
// closed. A select on a second channel would add to each connection's cost.
type listener struct {
	backlog chan net.Conn
	closing sync.Once
}

func (l *listener) Accept() (net.Conn, error) {
	if c := <-l.backlog; c != nil {
		return c, nil
	}
	l.backlog <- nil
	return nil, net.ErrClosed
}

func (l *listener) Close() error {
	l.closing.Do(func() { l.backlog <- nil })
	return nil
}

func (l *listener) Addr() net.Addr { return serverAddr }
