// Package worker is a prefork worker's line to its master: what the worker
// inherits, and the protocol that the two speak.
//
// A worker is marked by FASTHTTP_PREFORK_CHILD=1. It inherits a listening
// socket as descriptor 3 and a control socket as descriptor 4. This package
// takes all three over before main runs, so that none of them reaches the
// worker's own subprocesses.
package worker

import (
	"os"
	"slices"
	"strings"
)

// Mark is the environment variable that is "1" when a worker starts. It has
// fasthttp's name, so that launchers written for fasthttp work.
const Mark = "FASTHTTP_PREFORK_CHILD"

const procsVariable = "GOMAXPROCS"

var markedAtStart = takeMark()

func takeMark() bool {
	if os.Getenv(Mark) != "1" {
		return false
	}
	os.Unsetenv(Mark)
	return true
}

// Marked reports whether this process started with the mark or has set it since.
func Marked() bool { return markedAtStart || os.Getenv(Mark) == "1" }

// Environ turns the master's environment into a worker's. It also returns the
// entries that it displaced, for [Message.Restore].
//
// GOMAXPROCS has to be in the environment: by the time that main could set it,
// the runtime has sized itself for the whole machine.
func Environ(master []string) (env, displaced []string) {
	env = slices.DeleteFunc(slices.Clone(master), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		if name == procsVariable {
			displaced = append(displaced, entry)
		}
		return name == procsVariable || name == Mark
	})
	return append(env, Mark+"=1", procsVariable+"=1"), displaced
}

// restoreEnviron undoes Environ for the worker's subprocesses.
func restoreEnviron(displaced []string) {
	os.Unsetenv(procsVariable)
	for _, entry := range displaced {
		name, value, _ := strings.Cut(entry, "=")
		os.Setenv(name, value)
	}
}
