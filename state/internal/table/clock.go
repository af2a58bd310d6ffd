package table

import (
	"math"
	"time"
)

// now reads the system's monotonic clock, in nanoseconds. All processes agree on
// it, and setting the date does not move it.
//
// Package time reads that clock without a system call, but shows only differences.
func now() int64 { return startReading + int64(time.Since(start)) }

var start, startReading = calibrate()

// calibrate pairs a time with the system's reading at that moment. Of several
// tries it keeps the quickest, which no preemption has stretched.
func calibrate() (base time.Time, reading int64) {
	best := time.Duration(math.MaxInt64)
	for range 16 {
		before := time.Now()
		system := systemClock()
		if took := time.Since(before); took < best {
			best = took
			base = before
			reading = system - int64(took/2)
		}
	}
	return base, reading
}

// expiry returns the moment ttl after now. A ttl of 0 never ends.
func expiry(now int64, ttl time.Duration) int64 {
	switch {
	case ttl == 0:
		return never
	case now > 0 && int64(ttl) >= never-now:
		return never - 1
	}
	return now + int64(ttl)
}
