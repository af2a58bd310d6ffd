package storetest

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/tinehttp/tine/state"
)

const logins = 10

func (s subject) logins() *state.Limiter {
	return state.NewLimiter(s.store, "login", logins, time.Hour)
}

// attempt returns how many events the window of key has had, with this one.
func (s subject) attempt(key string) int {
	s.Helper()
	decision, err := s.logins().Allow(s.ctx, []byte(key))
	s.check(err)
	if !decision.Allowed {
		return logins + 1
	}
	return logins - decision.Remaining
}

// attemptAsReleased is attempt in a release that stores every key whole.
func (s subject) attemptAsReleased(key string) int {
	return int(s.add("limit:5:login:"+key, 1, time.Hour).Value)
}

func longLimiterKeys(s subject) {
	for _, size := range []int{300, state.MaxKeyBytes, 1 << 20} {
		key := strings.Repeat("k", size)
		s.want("the first", s.attempt(key), 1)
		s.want("one that differs at its end", s.attempt(key[1:]+"x"), 1)
		s.want("the second", s.attempt(key), 2)
		s.check(s.logins().Reset(s.ctx, []byte(key)))
		s.want("after Reset", s.attempt(key), 1)
	}
	s.lacks("limit:5:login:" + strings.Repeat("k", 300))
}

// During an upgrade, workers of both releases count the same keys.
func releasedLimiter(s subject) {
	for _, size := range []int{0, 16, 256, 257, 60_000} {
		key := strings.Repeat("o", size)
		s.attemptAsReleased(key)
		s.want("today's after the released", s.attempt(key), 2)
		s.want("the released after today's", s.attemptAsReleased(key), 3)

		key = strings.Repeat("n", size+1)
		s.attempt(key)
		seen := s.attemptAsReleased(key)
		if len(key) <= 256 {
			s.want("the released in today's window", seen, 2)
		}
		s.want("today's sees all", s.attempt(key), 3)
		s.check(s.logins().Reset(s.ctx, []byte(key)))
		s.want("after Reset", s.attempt(key), 1)
	}
}

// Flood gives a limiter more keys than its store could hold, and checks that nobody is
// locked out or let off. The keys have size bytes.
func Flood(t *testing.T, store state.Store, keys, size int) {
	s := subject{t, t.Context(), store}
	s.attempt("early")
	for i := range keys {
		if s.attempt(fmt.Sprintf("%0*d", size, i)) != 1 {
			t.Fatalf("key %d of the flood is refused", i)
		}
	}
	s.want("a key from before", s.attempt("early"), 2)
	s.want("a new key", s.attempt("late"), 1)
	for i := 2; i <= logins+1; i++ {
		s.attempt(fmt.Sprintf("%0*d", size, keys+i))
		s.want("its count amid the flood", s.attempt("late"), i)
	}
	s.attempt("shared")
	s.want("a new key in a released worker", s.attemptAsReleased("shared"), 2)
	s.set("session", strings.Repeat("s", 1000), 0)
}
