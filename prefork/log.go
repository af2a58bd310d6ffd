package prefork

import "time"

const (
	logWindow = time.Minute
	logBurst  = 20 // lines in one window
)

// throttledLog keeps workers that die in a loop from flooding the log. It
// counts the lines that it leaves out, and says so when the window ends.
type throttledLog struct {
	logger    Logger
	windowEnd time.Time
	lines     int // offered in this window
}

func (l *throttledLog) printf(format string, args ...any) {
	l.lines++
	if l.lines <= logBurst {
		l.always(format, args...)
	}
}

// always logs even during a flood. It is for answers to an operator's request.
func (l *throttledLog) always(format string, args ...any) {
	l.logger.Printf("prefork: "+format, args...)
}

// advance opens a new window if the last one has ended.
func (l *throttledLog) advance(now time.Time) {
	if !now.Before(l.windowEnd) {
		l.flush()
		l.windowEnd = now.Add(logWindow)
	}
}

func (l *throttledLog) flush() {
	if l.lines > logBurst {
		l.logger.Printf("prefork: %d more lines were left out", l.lines-logBurst)
	}
	l.lines = 0
}

// deadline returns when advance must report dropped lines, or zero for never.
func (l *throttledLog) deadline() time.Time {
	if l.lines > logBurst {
		return l.windowEnd
	}
	return time.Time{}
}
