package prefork

import (
	"errors"
	"testing"
	"time"
)

func TestOnlyAForegroundMasterEndsWithItsTerminal(t *testing.T) {
	// Each letter is a second: foreground, background, no terminal, an error, and
	// a SIGHUP in the background.
	for steps, want := range map[string]bool{
		"fn": true, "bfn": true, "fen": true, "fHn": true,
		"ff": false, "fe": false, "nn": false, "bn": false, "fbn": false, "bHn": false, "fHbbbbbn": false,
	} {
		step := 0
		terminal := watchTerminal(func() (jobState, error) {
			if steps[step] == 'e' {
				return noTerminal, errors.New("too many open files")
			}
			return map[byte]jobState{'f': inForeground, 'b': inBackground, 'H': inBackground}[steps[step]], nil
		})
		closed := false
		for step = 1; step < len(steps); step++ {
			now := time.Unix(int64(step), 0)
			if steps[step] == 'H' {
				terminal.noteHangUp(now)
			}
			closed = closed || terminal.closed(now)
		}
		if closed != want {
			t.Errorf("%s: closed = %v", steps, closed)
		}
	}
}
