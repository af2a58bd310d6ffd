package servertest

import (
	"errors"
	"testing"
	"time"
)

// Timeout bounds each wait for an event, so that a hang fails with a message.
const Timeout = 30 * time.Second

// Await returns the next of events. After Timeout it ends the test, and names what was due.
func Await[T any](t *testing.T, what string, events <-chan T) T {
	t.Helper()
	select {
	case event := <-events:
		return event
	case <-time.After(Timeout):
		t.Fatalf("still waiting for %s", what)
		panic("unreachable")
	}
}

// Eventually polls until holds reports true. It is for a state that no event announces.
func Eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	start := time.Now()
	for !holds() {
		if time.Since(start) > Timeout {
			t.Fatalf("still waiting until %s", what)
		}
		time.Sleep(time.Millisecond)
	}
}

// IsTimeout reports whether err comes from a deadline.
func IsTimeout(err error) bool {
	var timeout interface{ Timeout() bool }
	return errors.As(err, &timeout) && timeout.Timeout()
}

// Must returns value, and panics if err is not nil. Any goroutine may call it.
func Must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
