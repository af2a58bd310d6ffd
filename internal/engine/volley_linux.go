package engine

import (
	"time"

	"github.com/tinehttp/tine/internal/limit"
)

const (
	// volleyWait is about what it costs a thread to go to sleep and be woken.
	volleyWait = 40 * time.Microsecond

	// A volley is believed after minVolley batches. Each wait that comes to nothing
	// doubles that, so a distant client wastes a wait in maxVolley requests.
	minVolley = 4
	maxVolley = 1024
)

// A volley is a run of batches that each held input of the same one connection: a
// client that sends its next request as soon as it has an answer. If it is near, the
// loop does better to keep polling for a moment than to sleep. With more connections
// it does worse, because a sleep lets their requests gather into one batch.
type volley struct {
	clock   *limit.Clock
	with    tag
	length  int
	backoff uint8
}

// observe follows each batch.
func (v *volley) observe(tasks []task) {
	switch {
	case len(tasks) == 0:
	case len(tasks) > 1 || tasks[0].conn == nil || tasks[0].events == 0:
		v.length = 0
	case tasks[0].conn.tag != v.with:
		v.with, v.length = tasks[0].conn.tag, 1
	default:
		v.length = min(v.length+1, maxVolley)
	}
}

// await calls poll until that reports an event, for as long as one is worth expecting.
func (v *volley) await(poll func() bool) {
	needed := minVolley << v.backoff
	if v.length < needed {
		return
	}
	for end := v.clock.Now() + volleyWait; v.clock.Now() < end; {
		if poll() {
			v.backoff -= min(v.backoff, 1)
			return
		}
	}
	if v.length = 0; needed < maxVolley {
		v.backoff++
	}
}
