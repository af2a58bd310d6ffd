package servertest

import (
	"fmt"
	"sync"
)

// A Log is a tine.Logger that keeps its lines. Any goroutine may use it.
type Log struct {
	mu    sync.Mutex
	lines []string
}

// Printf adds a line.
func (l *Log) Printf(format string, args ...any) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.lines = append(l.lines, fmt.Sprintf(format, args...))
}

// Lines returns the lines that have not been taken.
func (l *Log) Lines() []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.lines
}

// Take returns the lines so far and removes them, which marks them as expected.
func (l *Log) Take() []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	lines := l.lines
	l.lines = nil
	return lines
}
