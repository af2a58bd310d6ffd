//go:build unix && !darwin

package table

import "golang.org/x/sys/unix"

// runtimeClock is the clock behind package time.
const runtimeClock = unix.CLOCK_MONOTONIC
