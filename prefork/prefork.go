// Package prefork serves one address from one worker process per CPU.
//
//	if err := prefork.New(server).ListenAndServe(":8080"); err != nil {
//		log.Fatal(err)
//	}
//
// The process that calls ListenAndServe becomes the master. It holds the
// listening sockets and starts the program again, with the same arguments, for
// each worker. So main runs in every process, and [IsChild] tells them apart.
//
// The master replaces workers that die. On SIGTERM or SIGINT the workers finish
// their requests, and ListenAndServe returns nil everywhere. SIGHUP is ignored.
//
// On Windows there are no workers: the calling process serves, on all CPUs.
package prefork

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"net"
	"runtime/debug"
	"sync/atomic"
	"time"

	"github.com/tinehttp/tine/internal/worker"
)

const defaultGracePeriod = 5 * time.Second

// Server is what each worker runs. A *tine.Server or an *http.Server will do.
// Serve may be called for several listeners at once, and Shutdown ends them all.
type Server interface {
	Serve(ln net.Listener) error
	ServeTLS(ln net.Listener, certFile, keyFile string) error
	Shutdown(ctx context.Context) error
}

// Logger takes the master's log lines. A *log.Logger will do.
type Logger interface {
	Printf(format string, args ...any)
}

// Prefork runs a server in worker processes. Make one with [New], and set its
// fields before ListenAndServe.
type Prefork struct {
	// Workers is the number of worker processes. Zero means one for each CPU that
	// the affinity mask, the cgroup quota and the GOMAXPROCS variable allow.
	Workers int

	// Network is "tcp", "tcp4", "tcp6" or "unix". Empty means "tcp", where
	// ":8080" is dual-stack and an IPv4 literal binds IPv4 only.
	Network string

	// Reuseport gives each worker a TCP socket of its own, and lets the kernel
	// spread connections over them. Otherwise, and on systems other than Linux
	// and FreeBSD, the workers share one socket.
	Reuseport bool

	// Logger hears why workers ended. Nil means the standard logger of package log.
	Logger Logger

	// ShutdownGracePeriod is how long a worker may take to finish its requests
	// before it is killed. Zero means 5 seconds.
	ShutdownGracePeriod time.Duration

	// OnMasterReady, if not nil, runs once in the master when every worker
	// serves. It has a goroutine of its own and may keep pids. An error or a panic
	// stops the workers and comes back from ListenAndServe, which waits for the hook.
	OnMasterReady func(pids []int) error

	server Server
	addr   atomic.Pointer[net.Addr]
}

// New returns a Prefork with default settings whose workers run server.
func New(server Server) *Prefork { return &Prefork{server: server} }

// IsChild reports whether this process is a worker. It is right from the start
// of the program, and false in a worker's own subprocesses.
func IsChild() bool { return worker.Marked() }

// Addr returns the address that ListenAndServe bound, in the master and in the
// workers, or nil before then. Any goroutine may call it.
func (p *Prefork) Addr() net.Addr {
	if addr := p.addr.Load(); addr != nil {
		return *addr
	}
	return nil
}

// ListenAndServe serves addr until SIGTERM or SIGINT. A process can run one
// call at a time.
//
// In the master it returns when the last worker has exited: nil after a signal,
// or an error if addr cannot be bound, no worker comes to serve or a hook fails.
//
// In a worker it returns after the drain, and the program should then exit. The
// result is nil unless Serve failed or requests outlasted the grace period.
func (p *Prefork) ListenAndServe(addr string) error {
	if err := p.check(); err != nil {
		return fmt.Errorf("prefork: %w", err)
	}
	if err := p.run(addr); err != nil {
		return fmt.Errorf("prefork: %w", err)
	}
	return nil
}

func (p *Prefork) check() error {
	switch {
	case p.server == nil:
		return errors.New("no server: pass one to New")
	case p.Workers < 0:
		return fmt.Errorf("negative Workers: %d", p.Workers)
	case p.ShutdownGracePeriod < 0:
		return fmt.Errorf("negative ShutdownGracePeriod: %v", p.ShutdownGracePeriod)
	}
	switch p.network() {
	case "tcp", "tcp4", "tcp6", "unix":
		return nil
	}
	return fmt.Errorf("unknown Network %q: use tcp, tcp4, tcp6 or unix", p.Network)
}

func (p *Prefork) network() string { return cmp.Or(p.Network, "tcp") }

func (p *Prefork) gracePeriod() time.Duration {
	return cmp.Or(p.ShutdownGracePeriod, defaultGracePeriod)
}

func (p *Prefork) logger() Logger {
	if p.Logger == nil {
		return log.Default()
	}
	return p.Logger
}

func (p *Prefork) setAddr(addr net.Addr) { p.addr.Store(&addr) }

// guard calls the program's function f and then done, however f ends.
func guard(name string, f func() error, done func(error)) {
	err := errors.New("its goroutine exited")
	defer func() {
		if value := recover(); value != nil {
			err = fmt.Errorf("panic: %v\n%s", value, debug.Stack())
		}
		if err != nil {
			err = fmt.Errorf("%s: %w", name, err)
		}
		done(err)
	}()
	err = f()
}
