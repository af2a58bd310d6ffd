package tine

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/tinehttp/tine/internal/socket"
	"github.com/tinehttp/tine/internal/stats"
)

const (
	// drainGrace is what an idle connection gets once a drain has begun.
	drainGrace = 500 * time.Millisecond

	acceptPause     = 20 * time.Millisecond
	complaintPeriod = 10 * time.Second
)

// A service is one call to Serve or ServeConn: its listener and its connections.
type service struct {
	settings
	server  *Server
	ln      net.Listener // nil for ServeConn
	tls     *tls.Config  // nil for plain HTTP
	proxies proxyRule
	clock   *clock
	stats   *stats.Block
	loops   loopDriver
	crew    crew
	runners runners

	draining   atomic.Bool
	drainBegun chan struct{}
	drained    chan struct{} // closed when no connection is left, or on abort
	aborted    context.Context
	markAbort  context.CancelFunc
	awaited    sync.WaitGroup // the handlers of HijackAwaited

	mu            sync.Mutex
	lastComplaint time.Time
}

func listen(addr string) (net.Listener, error) {
	var config net.ListenConfig
	config.SetMultipathTCP(false) // it costs each accept, and few clients speak it
	ln, err := config.Listen(context.Background(), socket.Network("tcp", addr), addr)
	if err != nil {
		return nil, fmt.Errorf("tine: %w", err)
	}
	return forLoop(ln)
}

func (s *Server) startService(ln net.Listener) (*service, error) {
	if s.Handler == nil {
		return nil, errors.New("tine: Server.Handler is nil")
	}
	proxies, err := s.proxyRule()
	if err != nil {
		return nil, err
	}
	svc := &service{
		proxies:    proxies,
		settings:   s.settings(),
		server:     s,
		ln:         ln,
		drainBegun: make(chan struct{}),
		drained:    make(chan struct{}),
		clock:      &s.clock,
		stats:      stats.Counting(),
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.shutDown {
		return nil, ErrServerClosed
	}
	if s.services == nil {
		s.services = make(map[*service]struct{})
		s.clock.init()
	}
	svc.aborted, svc.markAbort = context.WithCancel(context.Background())
	s.services[svc] = struct{}{}
	return svc, nil
}

// accept returns when the listener is closed or broken.
func (svc *service) accept() error {
	if direct, err := svc.loops.acceptDirectly(svc); direct {
		return err
	}
	for {
		conn, err := svc.ln.Accept()
		switch {
		case err == nil && svc.loops.adopt(svc, conn):
		case err == nil && svc.tls != nil:
			svc.crew.serve(svc, tls.Server(&carrier{Conn: svc.expectHeader(conn), service: svc}, svc.tls))
		case err == nil:
			svc.crew.serve(svc, svc.expectHeader(conn))
		case svc.draining.Load() || errors.Is(err, net.ErrClosed):
			return nil
		case mayPass(err):
			svc.cannotAccept(err)
			time.Sleep(acceptPause)
		default:
			return fmt.Errorf("tine: %w", err)
		}
	}
}

func mayPass(err error) bool {
	var passing interface{ Temporary() bool }
	return (errors.As(err, &passing) && passing.Temporary()) || errors.Is(err, syscall.ENOBUFS) || errors.Is(err, syscall.ENOMEM)
}

func (svc *service) cannotAccept(err error) {
	svc.stats.Refused(stats.Descriptors)
	svc.complain("tine: new connections have to wait: %v", err)
}

// complain logs a state of overload, which peers can bring about at any rate.
func (svc *service) complain(format string, args ...any) {
	svc.mu.Lock()
	due := svc.lastComplaint.IsZero() || time.Since(svc.lastComplaint) >= complaintPeriod
	if due {
		svc.lastComplaint = time.Now()
	}
	svc.mu.Unlock()
	if due {
		svc.logger.Printf(format, args...)
	}
}

// drain stops new connections, and has the others end after their next response.
func (svc *service) drain() {
	if svc.draining.Swap(true) {
		return
	}
	close(svc.drainBegun)
	if svc.ln != nil {
		svc.ln.Close()
	}
	svc.loops.wakeAll()
	svc.crew.drain()
}

// drainedBy returns when an idle connection with the given grace has to go.
func (svc *service) drainedBy(grace time.Duration) instant { return svc.clock.coarse() + grace }

// abort closes every connection. Handlers that are still running are left to it.
func (svc *service) abort() {
	svc.markAbort()
	svc.loops.closeAll()
	svc.crew.abort()
}

// finish drains, and waits for the last connection. None is added any more.
func (svc *service) finish() {
	if svc.ln == nil { // a hijack is no reason for ServeConn to announce a drain
		svc.awaitHijacked()
	}
	svc.drain()
	for _, done := range []<-chan struct{}{svc.loops.stop(), svc.crew.stop()} {
		if done == nil {
			continue
		}
		select {
		case <-done:
		case <-svc.aborted.Done():
			svc.abort() // again, for a connection that was being accepted meanwhile
		}
	}
	svc.awaitHijacked()
	svc.runners.retire()

	svc.server.mu.Lock()
	delete(svc.server.services, svc)
	svc.server.mu.Unlock()
	close(svc.drained)
}
