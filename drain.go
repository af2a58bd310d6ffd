package tine

import (
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tinehttp/tine/internal/http2"
	"github.com/tinehttp/tine/internal/worker"
)

const (
	// drainGrace is what an idle connection gets once a drain closes those.
	drainGrace = 500 * time.Millisecond
	// handshakeGrace is the same for a TLS handshake, which takes several trips.
	handshakeGrace = 3 * time.Second
)

// drainState is how far a service has come towards its end. A drain has up to four
// steps: responses close their connections, idle connections are closed, requests
// are cancelled, and all that remains is closed. Shutdown takes the first two at
// once. A prefork worker times each itself, because a request that crosses the close
// of an idle connection is lost, and a worker that has been replaced can wait.
type drainState struct {
	draining    atomic.Bool
	drainedFrom atomic.Int64 // the instant at which the drain began
	closingIdle atomic.Bool
	overdue     atomic.Bool // requests have been cancelled

	begun      context.Context
	markDrain  context.CancelFunc
	idleClosed context.Context
	markIdle   context.CancelFunc
	aborted    context.Context
	markAbort  context.CancelFunc
	drained    chan struct{} // closed when no connection is left, or on abort

	worker   *worker.Drain  // nil without prefork
	requests cancelSet      // used only with prefork
	awaited  sync.WaitGroup // the handlers of HijackAwaited
}

func (svc *service) initDrain() {
	svc.begun, svc.markDrain = context.WithCancel(context.Background())
	svc.idleClosed, svc.markIdle = context.WithCancel(context.Background())
	svc.aborted, svc.markAbort = context.WithCancel(context.Background())
	svc.drained = make(chan struct{})
	svc.worker = worker.CurrentDrain()
	if svc.worker != nil && svc.ln != nil && svc.dialect.Context != nil {
		var cancel context.CancelFunc
		svc.dialect.Context, cancel = context.WithCancel(svc.dialect.Context)
		context.AfterFunc(svc.worker.Cancelled, cancel)
	}
}

// Shutdown turns Ready false, serves on for ShutdownDelay, closes the listeners
// and waits for the connections to end. Each request in progress is answered,
// with Connection: close. An idle connection gets half a second first, because
// its next request may be on the wire. In a prefork worker that has been replaced,
// it stays until that request or IdleTimeout. An event stream that a GET opened has
// its context cancelled. Last, Shutdown flushes what FlushOnShutdown was given, such
// as the access log.
//
// If ctx ends sooner, Shutdown closes what remains, cancels those requests'
// contexts and returns ctx.Err(). A Server cannot serve again afterwards.
//
// A connection taken with HijackAwaited, as a WebSocket is, is waited for and closed
// like any other. Shutdown leaves the other hijacked connections alone.
func (s *Server) Shutdown(ctx context.Context) error {
	s.takeLeave(ctx)
	s.mu.Lock()
	s.shutDown = true
	services := slices.Collect(maps.Keys(s.services))
	s.mu.Unlock()

	for _, svc := range services {
		svc.drain()
	}
	err := awaitDrained(ctx, services)
	if err != nil && s.Dialect == nil {
		for _, svc := range services {
			svc.abort()
		}
	}
	s.flushers.Flush(ctx)
	return err
}

func awaitDrained(ctx context.Context, services []*service) error {
	for _, svc := range services {
		select {
		case <-svc.drained:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

// drain stops new connections, and has the others end after their next response.
func (svc *service) drain() {
	if svc.draining.Swap(true) {
		return
	}
	svc.drainedFrom.Store(int64(svc.clock.exact()))
	svc.markDrain()
	if svc.ln != nil {
		svc.ln.Close()
	}
	svc.crew.retireSpares()
	if svc.worker.KeepsIdle() {
		svc.loops.wakeAll() // for HTTP/2 to say GOAWAY
	} else {
		svc.closeIdle()
	}
	if svc.worker != nil {
		go svc.followWorker()
	}
}

// closeIdle leaves each connection that is idle, now or later, only drainGrace.
func (svc *service) closeIdle() {
	if svc.closingIdle.Swap(true) {
		return
	}
	svc.markIdle()
	svc.loops.wakeAll()
	svc.crew.closeIdle()
}

// cancelRequests cancels their contexts, and leaves idle connections no more time.
func (svc *service) cancelRequests() {
	svc.overdue.Store(true)
	svc.requests.cancelAll()
	svc.loops.wakeAll()
	svc.crew.closeIdle()
}

// followWorker takes the later steps of a drain when the worker does.
func (svc *service) followWorker() {
	for _, step := range []struct {
		due  context.Context
		take func()
	}{
		{svc.worker.IdleClosed, svc.closeIdle},
		{svc.worker.Cancelled, svc.cancelRequests},
		{svc.worker.Aborted, svc.abort},
	} {
		select {
		case <-step.due.Done():
			step.take()
		case <-svc.drained:
			return
		}
	}
}

// drainedBy returns when an idle connection with the given grace has to go.
func (svc *service) drainedBy(grace time.Duration) instant {
	if svc.overdue.Load() {
		grace = 0
	}
	return svc.clock.coarse() + grace
}

// heedDrain shortens the wait for the next request, if idle connections are being closed.
func (c *connection) heedDrain() {
	if !c.service.closingIdle.Load() {
		return
	}
	grace := drainGrace
	if c.loop != nil && c.secure && !c.carrier.shaken {
		grace = handshakeGrace
	}
	c.idleUntil = min(c.idleUntil, c.service.drainedBy(grace))
}

// http2Drain returns the step of the drain as an HTTP/2 connection knows it.
func (svc *service) http2Drain() http2.Drain {
	switch {
	case svc.closingIdle.Load():
		return http2.ClosingIdle
	case svc.draining.Load():
		return http2.KeepingIdle
	}
	return http2.NotDraining
}

// wakeOnDrain has wake called at each step of a drain, until stop is called.
func (svc *service) wakeOnDrain(wake func()) (stop func()) {
	stopBegun := context.AfterFunc(svc.begun, wake)
	stopIdle := context.AfterFunc(svc.idleClosed, wake)
	return func() {
		stopBegun()
		stopIdle()
	}
}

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
	if svc.ln != nil { // the program may exit as soon as Serve returns
		svc.server.flushers.Flush(svc.aborted)
	}

	svc.server.mu.Lock()
	delete(svc.server.services, svc)
	svc.server.mu.Unlock()
	close(svc.drained)
}
