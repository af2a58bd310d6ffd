// Package stdserver drains an *http.Server in a prefork worker as a tine server drains.
//
// http.Server.Shutdown alone would lose requests. It closes every idle connection at once,
// even one whose next request is on the wire, and drops a request that it reads
// afterwards. So here each response closes its connection, and Shutdown is called only
// when no connection can bring another request.
package stdserver

import (
	"context"
	"net"
	"net/http"
	"reflect"
	"sync"
	"time"

	"github.com/tinehttp/tine/internal/stats"
	"github.com/tinehttp/tine/internal/worker"
)

const (
	// acceptGrace is how long Serve has to report the last connection that it accepted.
	acceptGrace = 250 * time.Millisecond
	// idleGrace is how long an idle connection stays open after the drain starts closing
	// them.
	idleGrace = 500 * time.Millisecond
	// silentGrace is the extra time for a new connection, which may be in its TLS handshake.
	silentGrace = time.Second
	// headGrace is the time to finish a head that has begun. An http.Server may have no such
	// limit.
	headGrace = 10 * time.Second
)

// Shutdowner is an *http.Server, a type that embeds one, or any other server.
type Shutdowner interface {
	Shutdown(ctx context.Context) error
}

// A Server is an *http.Server that has been prepared for a drain.
type Server struct {
	outer   Shutdowner
	inner   *http.Server
	handler http.Handler
	hooks   []func() // from RegisterOnShutdown
	conns   connTracker
	heads   headTracker
	steps   *worker.Drain

	draining  context.Context
	markDrain context.CancelFunc
}

// Prepare wraps the Handler, BaseContext, ConnContext and ConnState of a server that does
// not serve yet. It returns nil unless outer is or embeds an http.Server.
func Prepare(outer Shutdowner, steps *worker.Drain) *Server {
	inner := find(outer)
	if inner == nil {
		return nil
	}
	s := &Server{outer: outer, inner: inner, handler: inner.Handler, hooks: shareHooks(inner), steps: steps}
	s.draining, s.markDrain = context.WithCancel(context.Background())
	if s.handler == nil {
		s.handler = http.DefaultServeMux
	}
	inner.Handler = http.HandlerFunc(s.serveHTTP)
	s.heads.track(inner)
	s.conns.track(inner, stats.Counting())

	base := inner.BaseContext
	inner.BaseContext = func(ln net.Listener) context.Context {
		if base == nil {
			return steps.Cancelled
		}
		ctx, cancel := context.WithCancel(base(ln))
		context.AfterFunc(steps.Cancelled, cancel)
		return ctx
	}
	return s
}

// find looks for the http.Server whose ConnState field outer has.
func find(outer Shutdowner) *http.Server {
	v := reflect.ValueOf(outer)
	if v.Kind() != reflect.Pointer || v.Elem().Kind() != reflect.Struct {
		return nil
	}
	field, found := v.Elem().Type().FieldByName("ConnState")
	if !found {
		return nil
	}
	owner, err := v.Elem().FieldByIndexErr(field.Index[:len(field.Index)-1])
	if err != nil {
		return nil
	}
	owner = reflect.Indirect(owner)
	if !owner.IsValid() || owner.Type() != reflect.TypeFor[http.Server]() {
		return nil
	}
	return (*http.Server)(owner.Addr().UnsafePointer())
}

// shareHooks returns the functions that RegisterOnShutdown was given, each changed so
// that it runs only once. Programs end their long polls and WebSockets there, so they
// are due when the drain begins. net/http has no public way to run them without
// Shutdown. If the field has another name or type it is left alone, and they run in
// Shutdown as net/http documents.
func shareHooks(server any) []func() {
	field := reflect.ValueOf(server).Elem().FieldByName("onShutdown")
	if !field.IsValid() || field.Type() != reflect.TypeFor[[]func()]() {
		return nil
	}
	hooks := *(*[]func())(field.Addr().UnsafePointer())
	for i, hook := range hooks {
		hooks[i] = sync.OnceFunc(hook)
	}
	return hooks
}

// Drain follows the worker's steps, and calls Shutdown with ctx. The caller has closed
// the listeners, and served ends when each Serve has returned.
func (s *Server) Drain(ctx, served context.Context) error {
	s.markDrain()
	for _, hook := range s.hooks {
		go hook()
	}
	defer context.AfterFunc(s.steps.Aborted, func() { s.inner.Close() })()

	accepting, cancel := context.WithTimeout(served, acceptGrace)
	defer cancel()
	<-accepting.Done()
	s.conns.await(s.steps.IdleClosed, s.conns.noneKeptAlive)
	s.closeIdle()
	return s.shutdown(ctx)
}

func (s *Server) closeIdle() {
	idle, cancel := context.WithTimeout(s.steps.Cancelled, idleGrace)
	defer cancel()
	s.conns.await(idle, s.conns.noneKeptAlive)
	heads, cancel := context.WithTimeout(s.steps.Cancelled, headGrace)
	defer cancel()
	s.heads.await(heads)
	s.inner.SetKeepAlivesEnabled(false)

	// Browsers open connections ahead of need. Shutdown would answer none of them,
	// yet wait 5 s for them, which is the whole default grace period.
	silent, cancel := context.WithTimeout(s.steps.Cancelled, silentGrace)
	defer cancel()
	s.conns.await(silent, s.conns.noneSilent)
	s.heads.await(heads)
	s.conns.expireSilent()
}

func (s *Server) shutdown(ctx context.Context) error {
	if s.outer != Shutdowner(s.inner) || s.conns.noneOpen() {
		return s.outer.Shutdown(ctx)
	}
	// Shutdown looks at its connections only twice a second, and main's clean-up needs that time.
	go func() { _ = s.inner.Shutdown(ctx) }() // it fails only when ctx ends
	s.conns.await(ctx, s.conns.noneOpen)
	return ctx.Err()
}
