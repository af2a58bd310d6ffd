// Package prefork serves from one worker process per CPU, under tine's supervisor.
// On SIGHUP the master replaces the workers and no request fails. On SIGTERM or
// SIGINT they finish their requests, and ListenAndServe returns nil.
package prefork

import (
	"cmp"
	"net"
	"os"
	"os/exec"
	"time"

	"github.com/valyala/fasthttp"

	"github.com/tinehttp/tine/prefork"
)

// Logger takes log lines. A *log.Logger will do.
type Logger = prefork.Logger

// Prefork runs a server in worker processes. Make one with New, or as a literal
// with a ServeFunc, and set its fields before ListenAndServe.
type Prefork struct {
	// Logger hears of reloads, and why workers ended. Nil means the standard logger.
	Logger Logger

	// ServeFunc serves a listener in a worker, and the other two do so over TLS. To
	// drain, a worker closes the listener and waits for the function.
	ServeFunc         func(ln net.Listener) error
	ServeTLSFunc      func(ln net.Listener, certFile, keyFile string) error
	ServeTLSEmbedFunc func(ln net.Listener, certData, keyData []byte) error

	// Network is "tcp", "tcp4", "tcp6" or "unix". Empty means "tcp4".
	Network string

	// RecoverThreshold, if positive, is how many crashes the master puts up with
	// before it returns ErrOverRecovery. The count resets after a minute without
	// one. Zero means that crashes never end the master.
	RecoverThreshold int

	// RecoverInterval is the least wait before a crashed worker is replaced.
	RecoverInterval time.Duration

	// ShutdownGracePeriod is how long a worker may take to finish its requests
	// after SIGTERM. Zero means 5 seconds.
	ShutdownGracePeriod time.Duration

	// Reuseport gives each worker a socket of its own. Windows needs it.
	Reuseport bool

	// OnMasterDeath runs in a worker whose master has died, after the drain.
	OnMasterDeath func()

	// OnChildSpawn runs in the master for each worker that it starts. An error
	// stops the workers, and comes back from ListenAndServe.
	OnChildSpawn func(pid int) error

	// OnMasterReady runs once in the master, when every worker serves or, with a
	// CommandProducer, has started. An error does what one from OnChildSpawn does.
	OnMasterReady func(childPIDs []int) error

	// OnChildRecover runs in the master for a worker that replaces one which ended.
	OnChildRecover func(oldPID, newPID int)

	// CommandProducer, if set, starts each worker. It sets FASTHTTP_PREFORK_CHILD=1,
	// and passes files as ExtraFiles: without them a worker is not drained in a reload.
	CommandProducer func(files []*os.File) (*exec.Cmd, error)
}

// New returns a Prefork with default settings whose workers run s.
func New(s *fasthttp.Server) *Prefork {
	return &Prefork{
		Logger:            s.Logger,
		ServeFunc:         s.Serve,
		ServeTLSFunc:      s.ServeTLS,
		ServeTLSEmbedFunc: s.ServeTLSEmbed,
		Network:           "tcp4",
	}
}

// IsChild reports whether this process is a worker.
func IsChild() bool { return prefork.IsChild() }

// ListenAndServe serves addr until SIGTERM or SIGINT. In the master it returns when
// the last worker has exited, and in a worker after the drain.
func (p *Prefork) ListenAndServe(addr string) error {
	return p.translate(p.supervisor().ListenAndServe(addr))
}

// ListenAndServeTLS is ListenAndServe over TLS, with a key and a certificate chain
// from PEM files, which a reload reads again.
func (p *Prefork) ListenAndServeTLS(addr, certKey, certFile string) error {
	return p.translate(p.supervisor().ListenAndServeTLS(addr, certKey, certFile))
}

// ListenAndServeTLSEmbed is ListenAndServeTLS with the PEM text in place of file names.
func (p *Prefork) ListenAndServeTLSEmbed(addr string, certData, keyData []byte) error {
	return p.translate(p.supervisor().ListenAndServeTLSEmbed(addr, certData, keyData))
}

// supervisor gets the functions and not the server, whose Shutdown would cancel the
// contexts of the requests that a reload has to finish.
func (p *Prefork) supervisor() *prefork.Prefork {
	supervisor := &prefork.Prefork{
		Logger:              p.Logger,
		ServeFunc:           p.ServeFunc,
		ServeTLSFunc:        p.ServeTLSFunc,
		ServeTLSEmbedFunc:   p.ServeTLSEmbedFunc,
		Network:             cmp.Or(p.Network, "tcp4"),
		RecoverThreshold:    max(p.RecoverThreshold, 0),
		RecoverInterval:     max(p.RecoverInterval, 0),
		ShutdownGracePeriod: max(p.ShutdownGracePeriod, 0),
		Reuseport:           p.Reuseport,
		OnMasterDeath:       p.OnMasterDeath,
		OnChildSpawn:        p.OnChildSpawn,
		OnMasterReady:       p.OnMasterReady,
		CommandProducer:     p.CommandProducer,
	}
	if p.CommandProducer != nil && p.OnMasterReady != nil {
		supervisor.OnChildSpawn = p.readyOnceSpawned()
		supervisor.OnMasterReady = nil
	}
	if hook := p.OnChildRecover; hook != nil {
		supervisor.OnChildRecover = func(oldPID, newPID int) error {
			hook(oldPID, newPID)
			return nil
		}
	}
	return supervisor
}

// readyOnceSpawned returns an OnChildSpawn that also calls OnMasterReady. The
// commands of a CommandProducer may be any programs, and never say that they serve.
func (p *Prefork) readyOnceSpawned() func(pid int) error {
	var pids []int
	announced := false
	return func(pid int) error {
		if p.OnChildSpawn != nil {
			if err := p.OnChildSpawn(pid); err != nil {
				return err
			}
		}
		if announced {
			return nil
		}
		pids = append(pids, pid)
		if len(pids) < prefork.WorkerCount() {
			return nil
		}
		announced = true
		return p.OnMasterReady(pids)
	}
}
