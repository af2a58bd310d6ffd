package prefork

import (
	"context"
	"net"
	"sync"

	"github.com/tinehttp/tine/internal/stdserver"
)

// keepAliveServer is an *http.Server, or something built around one.
type keepAliveServer interface{ SetKeepAlivesEnabled(bool) }

// service is one server at work in this process, on one or more listeners.
type service struct {
	server    Server            // nil if there is only a function
	std       *stdserver.Server // nil unless the server is net/http's
	listeners []net.Listener
	running   sync.WaitGroup
}

// serve starts Serve, and returns once its goroutine runs, so that settleTime measures
// Serve alone. The result is sent to ended if that has room.
func (s *service) serve(r *route, ln net.Listener, ended chan<- error) {
	s.listeners = append(s.listeners, ln)
	began := make(chan struct{})
	s.running.Go(func() {
		close(began)
		callSafely("Serve", func() error { return r.serve(ln) }, func(err error) {
			select {
			case ended <- err:
			default:
			}
		})
	})
	<-began
}

// drain waits for Shutdown and for every Serve. What Serve returns from here on
// is no failure: servers differ in how they report a stop.
func (s *service) drain(ctx context.Context) (err error) {
	served, markServed := context.WithCancel(context.Background())
	go func() {
		s.running.Wait()
		markServed()
	}()
	switch {
	case s.std != nil:
		closeAll(s.listeners)
		err = s.std.Drain(ctx, served)
	case s.server != nil:
		err = s.server.Shutdown(ctx)
	}
	closeAll(s.listeners) // also ends a Serve that began too late for Shutdown to see
	<-served.Done()
	return err
}

func closeAll(listeners []net.Listener) {
	for _, ln := range listeners {
		ln.Close()
	}
}
