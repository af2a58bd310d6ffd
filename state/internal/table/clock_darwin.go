package table

import "golang.org/x/sys/unix"

// runtimeClock is the clock behind package time. CLOCK_MONOTONIC would run ahead
// of it while the machine sleeps.
const runtimeClock = unix.CLOCK_UPTIME_RAW
