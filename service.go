package tine

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"sync"
	"syscall"
	"time"

	"github.com/tinehttp/tine/internal/socket"
	"github.com/tinehttp/tine/internal/stats"
)

const (
	acceptPause     = 20 * time.Millisecond
	complaintPeriod = 10 * time.Second
)

// A service is one call to Serve or ServeConn: its listener and its connections.
type service struct {
	settings
	drainState
	server  *Server
	ln      net.Listener // nil for ServeConn
	tls     *tls.Config  // nil for plain HTTP
	proxies proxyRule
	clock   *clock
	stats   *stats.Block
	loops   loopDriver
	crew    crew
	runners runners
	shedder shedder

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
		proxies:  proxies,
		settings: s.settings(),
		server:   s,
		ln:       ln,
		clock:    &s.clock,
		stats:    stats.Counting(),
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
	s.memory.SetLimit(svc.maxBuffered)
	svc.initDrain()
	s.services[svc] = struct{}{}
	return svc, nil
}

// accept returns when the listener is closed or broken.
func (svc *service) accept() error {
	svc.shedder.readLimit()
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
	svc.shedder.exhausted.Store(true)
	svc.startShedding()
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
