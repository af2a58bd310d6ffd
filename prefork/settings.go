package prefork

import (
	"cmp"
	"fmt"
	"log"
	"os"
	"runtime"
	"time"

	"github.com/tinehttp/tine/internal/worker"
)

const (
	defaultGracePeriod       = 5 * time.Second
	defaultReloadGracePeriod = time.Hour
	defaultStartTimeout      = 5 * time.Minute
	defaultHeartbeatTimeout  = 30 * time.Second
	defaultOldGenerations    = 4

	// maxWorkers leaves seats for the generations that drain.
	maxWorkers = worker.MaxSeats / 8
	// beatsPerTimeout is low because each beat wakes an idle worker.
	beatsPerTimeout = 3
)

func (p *Prefork) checkSettings() error {
	if p.Workers > maxWorkers {
		return fmt.Errorf("too many Workers: %d, and the limit is %d", p.Workers, maxWorkers)
	}
	return cmp.Or(
		notNegative("Workers", p.Workers),
		notNegative("WorkerProcs", p.WorkerProcs),
		notNegative("MaxOldGenerations", p.MaxOldGenerations),
		notNegative("RecoverInterval", p.RecoverInterval),
		notNegative("ShutdownDelay", p.ShutdownDelay),
		notNegative("ShutdownGracePeriod", p.ShutdownGracePeriod),
		notNegative("ReloadGracePeriod", p.ReloadGracePeriod),
		notNegative("StartTimeout", p.StartTimeout),
	)
}

func notNegative[T int | time.Duration](name string, value T) error {
	if value < 0 {
		return fmt.Errorf("negative %s: %v", name, value)
	}
	return nil
}

func (p *Prefork) policy() policy {
	return policy{
		grace:           cmp.Or(p.ShutdownGracePeriod, defaultGracePeriod),
		reloadGrace:     cmp.Or(p.ReloadGracePeriod, defaultReloadGracePeriod),
		startTimeout:    cmp.Or(p.StartTimeout, defaultStartTimeout),
		heartbeat:       max(cmp.Or(p.HeartbeatTimeout, defaultHeartbeatTimeout), 0),
		recoverInterval: p.RecoverInterval,
		maxCrashes:      p.RecoverThreshold,
		maxOld:          cmp.Or(p.MaxOldGenerations, defaultOldGenerations),
	}
}

// assignment returns what all workers are told alike.
func (p *Prefork) assignment() worker.Message {
	workers, procs := min(usableCPUs(), maxWorkers), 1
	if runtime.GOOS == "windows" { // which would give every connection to one worker
		workers, procs = procs, workers
	}
	workers = cmp.Or(p.Workers, workers)
	policy := p.policy()
	return worker.Message{
		Kind: worker.Assign, Version: worker.Version,
		Workers: workers, Procs: cmp.Or(p.WorkerProcs, procs), Memory: memoryShare(memoryLimit(os.DirFS("/")), workers), Pin: p.PinWorkers,
		Grace: policy.grace, Beat: policy.heartbeat / beatsPerTimeout,
	}
}

func (p *Prefork) logger() Logger {
	if p.Logger == nil {
		return log.Default()
	}
	return p.Logger
}
