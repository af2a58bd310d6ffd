package engine

import (
	"time"

	"github.com/tinehttp/tine/internal/limit"
)

const (
	// busyPollTime is about what it costs a thread to go to sleep and be woken.
	busyPollTime = 40 * time.Microsecond

	// Polling begins after a streak of minStreak batches. Each poll that comes to nothing
	// doubles that, so a distant client wastes one in maxStreak requests.
	minStreak = 4
	maxStreak = 1024
)

// A busyPoll keeps the loop awake for a lone, near client that sends its next request as
// soon as it has an answer. With more connections the loop does better to sleep, which lets
// their requests gather into one batch.
type busyPoll struct {
	clock   *limit.Clock
	conn    tag
	streak  int // of batches that held input of conn and nothing else
	backoff uint8
}

// observe follows each batch.
func (b *busyPoll) observe(batch []*Conn) {
	switch {
	case len(batch) == 0:
	case len(batch) > 1 || batch[0].pending == queued:
		b.streak = 0
	case batch[0].tag != b.conn:
		b.conn = batch[0].tag
		b.streak = 1
	default:
		b.streak = min(b.streak+1, maxStreak)
	}
}

// run calls poll until that reports an event, for as long as one is worth expecting.
func (b *busyPoll) run(poll func() bool) {
	needed := minStreak << b.backoff
	if b.streak < needed {
		return
	}
	for end := b.clock.Now() + busyPollTime; b.clock.Now() < end; {
		if poll() {
			b.backoff -= min(b.backoff, 1)
			return
		}
	}
	b.streak = 0
	if needed < maxStreak {
		b.backoff++
	}
}
