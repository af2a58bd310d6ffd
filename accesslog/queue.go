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
	idle    chan struct{} // made for a waiter, and closed when the goroutine ends

	lost     int // since the last report
	cause    error
	reportAt time.Time // of the last report, or of the next while lost is not zero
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
	if !q.running {
		q.running = true
		go q.run()
	}
}

func (q *queue) writeAll() {
	q.mu.Lock()
	defer q.mu.Unlock()
	for len(q.lines) > 0 {
		batch := q.lines
		q.lines, q.spare, q.inHand = q.spare, nil, len(batch)
		q.mu.Unlock()
		lost, err := writeLines(q.out, batch)
		q.mu.Lock()
		if q.inHand = 0; err != nil {
			q.lose(lost, err)
		}
		if cap(batch) <= maxKept {
			q.spare = batch[:0]
		}
	}
	if q.running = false; q.idle != nil {
		close(q.idle)
		q.idle = nil
	}
}

// writeLines gives up at the first error, and returns how many lines that cost.
func writeLines(out io.Writer, lines []byte) (lost int, err error) {
	for len(lines) > 0 {
		end := bytes.LastIndexByte(lines[:min(len(lines), maxWrite)], '\n') + 1
		if n, err := out.Write(lines[:cmp.Or(end, len(lines))]); err != nil {
			return bytes.Count(lines[n:], []byte{'\n'}), err
		} else if lines = lines[n:]; n == 0 {
			return bytes.Count(lines, []byte{'\n'}), io.ErrShortWrite
		}
	}
	return 0, nil
}

// lose counts lines, and plans a report of them. The standard logger may be as
// stuck as the destination, so it is called from a timer. The caller holds mu.
func (q *queue) lose(lines int, cause error) {
	if q.lost == 0 {
		delay := max(time.Until(q.reportAt.Add(reportInterval)), 0)
		q.reportAt = time.Now().Add(delay)
		time.AfterFunc(delay, q.report)
	}
	q.lost, q.cause = q.lost+lines, cause
}

func (q *queue) report() {
	q.mu.Lock()
	lost, cause := q.lost, q.cause
	q.mu.Unlock()
	log.Printf("accesslog: %d lines were dropped: %v", lost, cause)

	// Only now can the next report be planned, so at most one is ever stuck.
	q.mu.Lock()
	defer q.mu.Unlock()
	meanwhile := q.lost - lost
	if q.lost = 0; meanwhile > 0 {
		q.lose(meanwhile, q.cause)
	}
}

func (q *queue) wait(ctx context.Context) error {
	q.mu.Lock()
	if q.running && q.idle == nil {
		q.idle = make(chan struct{})
	}
	idle := q.idle
	q.mu.Unlock()
	if idle == nil {
		return nil
	}
	select {
	case <-idle:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
