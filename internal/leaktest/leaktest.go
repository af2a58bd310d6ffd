// Package leaktest finds goroutines that outlive the tests. A library for this would be
// in go.mod, and raise the version that our users' own tests have chosen.
package leaktest

import (
	"fmt"
	"os"
	"runtime/pprof"
	"slices"
	"strings"
	"testing"
	"time"
)

// patience is how long goroutines get to end.
const patience = time.Second

// permanent are the functions that the standard library starts once and never ends.
var permanent = []string{"os/signal.loop", "runtime.ensureSigM"}

// Main is for TestMain. It runs the tests, and fails if they pass but Find does not.
func Main(m *testing.M, ignored ...string) {
	status := m.Run()
	if status == 0 {
		if err := Find(ignored...); err != nil {
			fmt.Fprintln(os.Stderr, err)
			status = 1
		}
	}
	os.Exit(status)
}

// Find returns an error with the stacks of the goroutines, besides the caller's, that do not
// end soon. It passes over a stack that names one of the ignored functions.
func Find(ignored ...string) error {
	ignored = slices.Concat(ignored, permanent)
	deadline := time.Now().Add(patience)
	for {
		leaked := slices.DeleteFunc(otherStacks(), func(stack string) bool {
			return slices.ContainsFunc(ignored, func(function string) bool { return strings.Contains(stack, function) })
		})
		if len(leaked) == 0 {
			return nil
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("leaked goroutines:\n\n%s", strings.Join(leaked, "\n\n"))
		}
		time.Sleep(time.Millisecond)
	}
}

func otherStacks() []string {
	const asInAPanic = 2 // which begins with the caller's stack
	var all strings.Builder
	_ = pprof.Lookup("goroutine").WriteTo(&all, asInAPanic) // a Builder does not fail
	return strings.Split(all.String(), "\n\n")[1:]
}
