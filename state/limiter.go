package state

import (
	"context"
	"fmt"
	"time"
)

// Limiter allows each key a number of events in a window of time, counted exactly
// over all who share the store. Any goroutine may use it.
//
// A key's window opens with its first event, and the next with its first event
// after that. Refused events do not lengthen it. The end of one window and the
// start of the next can together hold a burst of twice the limit.
type Limiter struct {
	store  Store
	keys   namespace
	limit  int64
	window time.Duration
}

// NewLimiter returns the limiter of that name in store. It panics if limit is
// negative or window is not positive.
func NewLimiter(store Store, name string, limit int, window time.Duration) *Limiter {
	if limit < 0 || window <= 0 {
		panic(fmt.Sprintf("state: limiter %q cannot allow %d events in %v", name, limit, window))
	}
	return &Limiter{store: store, keys: newNamespace("limit", name), limit: int64(limit), window: window}
}

// Decision is a limiter's answer. The zero value refuses.
type Decision struct {
	// Allowed says whether the event is within the limit.
	Allowed bool
	// Remaining is how many more events the window allows.
	Remaining int
	// RetryAfter is how long until the next event would be allowed: zero while
	// Remaining is not, and otherwise the rest of the window.
	RetryAfter time.Duration
}

// RetryAfterSeconds returns RetryAfter rounded up, for a Retry-After header.
func (d Decision) RetryAfterSeconds() int {
	seconds := d.RetryAfter / time.Second
	if d.RetryAfter%time.Second > 0 {
		seconds++
	}
	return int(seconds)
}

// Allow counts one event for key. After an error, such as ErrFull for a new key,
// the decision is a refusal; the caller may choose to let the event through.
func (l *Limiter) Allow(ctx context.Context, key []byte) (Decision, error) {
	k := l.keys.join(key)
	defer k.free()
	count, err := l.store.Add(ctx, k.bytes, 1, l.window)
	switch {
	case err != nil:
		return Decision{}, err
	case count.Value < l.limit:
		return Decision{Allowed: true, Remaining: int(l.limit - count.Value)}, nil
	}
	return Decision{Allowed: count.Value == l.limit, RetryAfter: count.TTL}, nil
}

// Reset closes the window of key, as after a successful login.
func (l *Limiter) Reset(ctx context.Context, key []byte) error {
	k := l.keys.join(key)
	defer k.free()
	_, err := l.store.Delete(ctx, k.bytes)
	return err
}
