package prefork

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/signal"
	"sync"
	"time"
)

// settleTime is how long Serve must run before it counts as serving. A server
// that takes the listener's descriptor gives no other sign.
const settleTime = 25 * time.Millisecond

// service is the server at work in this process, on one or more listeners.
type service struct {
	server    Server
	listeners []net.Listener
	running   sync.WaitGroup
	ended     chan error // the result of the first Serve to return
}

func newService(server Server) *service {
	return &service{server: server, ended: make(chan error, 1)}
}

// serve returns once Serve's goroutine runs, so that settleTime is all Serve's own.
func (s *service) serve(ln net.Listener) {
	s.listeners = append(s.listeners, ln)
	began := make(chan struct{})
	s.running.Go(func() {
		close(began)
		guard("Serve", func() error { return s.server.Serve(ln) }, func(err error) {
			select {
			case s.ended <- err:
			default:
			}
		})
	})
	<-began
}

// drain waits for Shutdown and for every Serve, until ctx ends. What Serve
// returns from here on is no failure: servers differ in how they report a stop.
func (s *service) drain(ctx context.Context) error {
	drained := make(chan error, 1)
	go guard("Shutdown", func() error { return s.server.Shutdown(ctx) }, func(err error) {
		for _, ln := range s.listeners {
			ln.Close() // ends a Serve that began too late for Shutdown to see
		}
		s.running.Wait()
		drained <- err
	})
	select {
	case err := <-drained:
		if err == nil || ctx.Err() == nil {
			return err
		}
	case <-ctx.Done():
	}
	return fmt.Errorf("requests were still open after the grace period: %w", ctx.Err())
}

func notify(signals ...os.Signal) chan os.Signal {
	c := make(chan os.Signal, 1)
	signal.Notify(c, signals...)
	return c
}
