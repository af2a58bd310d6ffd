package limit

import (
	"math"
	"sync/atomic"
	"time"
)

// A MinRate says how slow a peer may be.
type MinRate struct {
	// Stall is how far a transfer may fall behind the rate.
	Stall time.Duration
	// BytesPerSecond is the rate. Zero means that any byte is progress enough.
	BytesPerSecond int
}

// noDeadline is a handler's own deadline of the zero time.
const noDeadline = math.MaxInt64

// A Transfer applies a MinRate to one direction of one request. Waiting adds to its lag,
// bytes take from it, and the transfer fails when the lag reaches MinRate.Stall. The zero
// value has no lag. Only the methods about the handler's deadline may be called concurrently.
type Transfer struct {
	// Lag is how far the peer is behind the rate.
	Lag time.Duration

	override atomic.Int64 // the handler's deadline; zero if it has set none
}

// Override replaces the rate with the handler's own deadline. The zero time means no bound.
func (t *Transfer) Override(clock *Clock, deadline time.Time) {
	at := clock.InstantOf(deadline)
	if at == 0 {
		at = noDeadline
	}
	t.override.Store(int64(at))
}

// Overridden reports whether the handler's deadline is in force.
func (t *Transfer) Overridden() bool { return t.override.Load() != 0 }

// Reset goes back to the rate, with no lag.
func (t *Transfer) Reset() {
	t.Lag = 0
	if t.Overridden() {
		t.override.Store(0)
	}
}

// Deadline returns the end of a wait that begins at start. The zero time means none.
func (t *Transfer) Deadline(clock *Clock, rate MinRate, start Instant) time.Time {
	switch own := Instant(t.override.Load()); own {
	case 0:
		return clock.Deadline(start + rate.Stall - t.Lag)
	case noDeadline:
		return time.Time{}
	default:
		return clock.Time(own)
	}
}

// Overdue reports whether the handler's deadline has passed.
func (t *Transfer) Overdue(clock *Clock) bool {
	own := Instant(t.override.Load())
	return own != 0 && own <= clock.Now()
}

// HasTime reports whether a wait that has timed out may be repeated. The handler may
// have set its deadline only since the wait began.
func (t *Transfer) HasTime(clock *Clock, rate MinRate) bool {
	if t.Overridden() {
		return !t.Overdue(clock)
	}
	return t.Lag < rate.Stall
}

// Record accounts for a wait in which n bytes moved.
func (t *Transfer) Record(rate MinRate, waited time.Duration, n int64) {
	t.Lag += waited
	switch {
	case n == 0:
	case rate.BytesPerSecond == 0 || t.Lag <= 0:
		t.Lag = 0
	default:
		earned := time.Duration(min(n, 1<<30)) * time.Second / time.Duration(rate.BytesPerSecond)
		t.Lag = max(0, t.Lag-earned)
	}
}
