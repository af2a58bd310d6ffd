package accesslog

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"log"
	"sync"
	"time"
)

const (
	// maxWrite is Linux's PIPE_BUF, up to which a pipe keeps a write in one piece.
	maxWrite  = 4096
	maxQueued = 4 << 20
	// maxKept is the largest buffer that outlasts a backlog.
	maxKept        = 64 << 10
	reportInterval = 10 * time.Second

	// stallTimeout is how long one write may hold up a server's end.
	stallTimeout = 10 * time.Second
	// reportTimeout is the same for the standard logger, which may be as stuck as the destination.
	reportTimeout = 100 * time.Millisecond
)

var errTooSlow = errors.New("the destination is too slow")

// A queue takes lines at once, and writes them from a goroutine that runs only
// while there are any.
type queue struct {
	out io.Writer
	run func() // writeAll, bound once so that starting it allocates nothing

	mu      sync.Mutex
	lines   []byte
	spare   []byte
	inHand  int // bytes that the goroutine is writing
	running bool

	added, done int           // lines taken, and lines written or lost to an error
	movedAt     time.Time     // when the write in progress began
	moved       chan struct{} // made for waiters, and closed when a write ends

	lost      int // and not yet reported
	cause     error
	reporting bool      // a report is planned or under way
	reportAt  time.Time // of the last planned report
	warned    int       // what added was when unwritten lines were last reported

	exitReport sync.Mutex
}

func newQueue(out io.Writer) *queue {
	q := &queue{out: out}
	q.run = q.writeAll
	return q
}

func (q *queue) add(line []byte) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.inHand+len(q.lines)+len(line) > maxQueued {
		q.lose(1, errTooSlow)
		return
	}
	q.lines = append(q.lines, line...)
	q.added++
	if !q.running {
		q.running = true
		q.movedAt = time.Now()
		go q.run()
	}
}

func (q *queue) writeAll() {
	q.mu.Lock()
	defer q.mu.Unlock()
	for len(q.lines) > 0 {
		batch := q.lines
		q.lines = q.spare
		q.spare = nil
		q.inHand = len(batch)
		for rest := batch; len(rest) > 0; {
			rest = q.writeSome(rest)
		}
		q.inHand = 0
		if cap(batch) <= maxKept {
			q.spare = batch[:0]
		}
	}
	q.running = false
}

// writeSome writes as many whole lines as a pipe keeps together, and returns the rest.
// An error loses them all. The caller holds mu, which is released meanwhile.
func (q *queue) writeSome(lines []byte) (rest []byte) {
	end := cmp.Or(bytes.LastIndexByte(lines[:min(len(lines), maxWrite)], '\n')+1, len(lines))
	q.mu.Unlock()
	n, err := q.out.Write(lines[:end])
	q.mu.Lock()
	if n == 0 && err == nil {
		err = io.ErrShortWrite
	}
	if err != nil {
		q.lose(countLines(lines[n:]), err)
		n = len(lines)
	}
	q.done += countLines(lines[:n])
	q.movedAt = time.Now()
	if q.moved != nil {
		close(q.moved)
		q.moved = nil
	}
	return lines[n:]
}

func countLines(text []byte) int { return bytes.Count(text, []byte{'\n'}) }

// lose counts lines, and plans a report of them. The standard logger may be as
// stuck as the destination, so it is called from a timer. The caller holds mu.
func (q *queue) lose(lines int, cause error) {
	q.lost = q.lost + lines
	q.cause = cause
	if q.lost > 0 && !q.reporting {
		delay := max(time.Until(q.reportAt.Add(reportInterval)), 0)
		q.reporting = true
		q.reportAt = time.Now().Add(delay)
		time.AfterFunc(delay, q.reportAsPlanned)
	}
}

func (q *queue) reportAsPlanned() {
	q.reportLost()

	// Only now can the next report be planned, so at most one is ever stuck.
	q.mu.Lock()
	defer q.mu.Unlock()
	q.reporting = false
	q.lose(0, q.cause)
}

func (q *queue) reportLost() {
	q.mu.Lock()
	lost := q.lost
	cause := q.cause
	q.lost = 0
	q.mu.Unlock()
	if lost > 0 {
		log.Printf("accesslog: %d lines were dropped: %v", lost, cause)
	}
}

// reportUnwritten leaves the lines in the queue, since the program may go on.
func (q *queue) reportUnwritten() {
	q.mu.Lock()
	unwritten := q.added - max(q.done, q.warned)
	q.warned = q.added
	q.mu.Unlock()
	if unwritten > 0 {
		log.Printf("accesslog: %d lines are dropped if the program exits now: %v", unwritten, errTooSlow)
	}
}

// FlushForExit implements tine.Flusher.
func (q *queue) FlushForExit(ctx context.Context) {
	err := q.wait(ctx, stallTimeout)
	reported := make(chan struct{})
	go func() {
		defer close(reported)
		q.exitReport.Lock() // a caller that finds nothing to report must not exit ahead of one that does
		defer q.exitReport.Unlock()
		q.reportLost()
		if err != nil {
			q.reportUnwritten()
		}
	}()
	select {
	case <-reported:
	case <-time.After(reportTimeout):
	}
}

// wait returns when the lines so far have been written. It gives up on a write that
// takes longer than stall, unless that is zero.
func (q *queue) wait(ctx context.Context, stall time.Duration) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	for target := q.added; q.done < target; {
		if q.moved == nil {
			q.moved = make(chan struct{})
		}
		moved := q.moved
		var stalled <-chan time.Time
		if stall > 0 {
			stalled = time.After(time.Until(q.movedAt.Add(stall)))
		}
		var err error
		q.mu.Unlock()
		select {
		case <-moved:
		case <-stalled:
			err = errTooSlow
		case <-ctx.Done():
			err = ctx.Err()
		}
		q.mu.Lock()
		if err != nil {
			return err
		}
	}
	return nil
}
