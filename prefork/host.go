package prefork

import (
	"os"

	"github.com/tinehttp/tine/internal/worker"
)

// host is the system as the supervisor sees it. No method waits for a process.
type host interface {
	start(slot int) (process, error)
	// queued reports whether connections wait on the slot's socket.
	queued(slot int) bool
	// lend has p serve the slot's socket besides its own.
	lend(slot int, p process) error
	closeSockets()
	// announce starts OnMasterReady, and a hookEnded follows.
	announce(pids []int)
	sweepOrphans(workers []int)
}

// process is a started worker. Its last event is an exited.
type process interface {
	pid() int
	terminate()
	kill()
}

// An event is one of the types below, or nil when only time has passed.
type event any

type (
	stopAsked   struct{}
	hungUp      struct{}
	childSignal struct{} // sent only where orphans become our children
	hookEnded   struct{ err error }
	said        struct {
		from    process
		message worker.Message
	}
	exited struct {
		process process
		err     error     // nil for status 0
		signal  os.Signal // nil unless one ended it
	}
)
