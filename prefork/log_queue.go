package prefork

import (
	"fmt"
	"sync/atomic"
	"time"
)

const (
	// maxQueuedLines is how many lines may wait for a Logger that blocks. Later ones are
	// only counted.
	maxQueuedLines = 1024
	// logFlushTime is how long the master waits for a slow Logger after the last worker has
	// exited.
	logFlushTime = time.Second
)

// logQueue is the master's Logger. It calls the program's on a goroutine of its
// own, so that a stuck destination cannot stop the supervision.
type logQueue struct {
	lines   chan string
	dropped atomic.Int64
	closing chan struct{}
	ended   chan struct{}
}

func startLogQueue(logger Logger) *logQueue {
	q := &logQueue{lines: make(chan string, maxQueuedLines), closing: make(chan struct{}), ended: make(chan struct{})}
	go q.run(logger)
	return q
}

// Printf never blocks.
func (q *logQueue) Printf(format string, args ...any) {
	select {
	case q.lines <- fmt.Sprintf(format, args...):
	default:
		q.dropped.Add(1)
	}
}

func (q *logQueue) run(logger Logger) {
	defer close(q.ended)
	for !isClosed(q.closing) || len(q.lines) > 0 {
		select {
		case line := <-q.lines:
			logger.Printf("%s", line)
		case <-q.closing:
		}
		if len(q.lines) == 0 && q.dropped.Load() > 0 {
			logger.Printf("prefork: %d lines were left out while the log was stuck", q.dropped.Swap(0))
		}
	}
}

// close waits for the queued lines, up to logFlushTime.
func (q *logQueue) close() {
	close(q.closing)
	select {
	case <-q.ended:
	case <-time.After(logFlushTime):
	}
}
