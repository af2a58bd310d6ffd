package state_test

import (
	"bytes"
	"errors"
	"log"
	"strings"
	"testing"
	"time"

	"github.com/tinehttp/tine/internal/race"
	"github.com/tinehttp/tine/state"
	"github.com/tinehttp/tine/state/internal/storetest"
)

func TestContract(t *testing.T) {
	storetest.Run(t, func(t *testing.T) state.Store { return open(t, state.Options{}) })
}

func TestAFullStoreRefusesOrEvictsAsChosen(t *testing.T) {
	ctx := t.Context()
	keys := keysOf(1000)
	for _, evict := range []bool{false, true} {
		store := open(t, state.Options{Size: state.MinSize, Evict: evict})
		limiter := state.NewLimiter(store, "login", 1, time.Hour)
		_, addErr := store.Add(ctx, []byte("added"), 1, 0)
		_, claimErr := store.SetIfAbsent(ctx, []byte("claimed"), nil, 0)
		_, limitErr := limiter.Allow(ctx, nil)
		check(t, errors.Join(addErr, claimErr, limitErr, store.Set(ctx, []byte("swapped"), nil, 0)))
		_, err := store.CompareAndSwap(ctx, []byte("swapped"), nil, nil, 0)
		check(t, err)

		for _, key := range keys {
			err = store.Set(ctx, key, key, 0)
		}
		if _, first, _ := store.Get(ctx, nil, keys[0]); errors.Is(err, state.ErrFull) == evict || first == evict {
			t.Errorf("Evict %v: the last Set gave %v, and the first is found: %v", evict, err, first)
		}
		for _, key := range keys {
			_, err = store.Add(ctx, append(key, '+'), 1, 0)
		}
		if !errors.Is(err, state.ErrFull) {
			t.Errorf("Evict %v: a flood of new counters ended with %v", evict, err)
		}

		if decision, err := limiter.Allow(ctx, nil); decision.Allowed || err != nil {
			t.Errorf("Evict %v: the limit is forgotten: %v", evict, err)
		}
		for _, key := range []string{"added", "claimed", "swapped"} {
			if _, found, _ := store.Get(ctx, nil, []byte(key)); !found {
				t.Errorf("Evict %v: %s is gone", evict, key)
			}
		}
	}
}

func TestACacheEvictsOnlyWhatMayGo(t *testing.T) {
	ctx := t.Context()
	store := open(t, state.Options{Size: state.MinSize})
	check(t, store.Set(ctx, []byte("session"), nil, 0))
	cache := state.NewCache(store, "pages", 0)
	for _, key := range keysOf(1000) {
		check(t, cache.Set(ctx, key, key))
	}
	if _, found, _ := store.Get(ctx, nil, []byte("session")); !found || store.Stats().Evictions == 0 {
		t.Errorf("session found: %v, with %+v", found, store.Stats())
	}
}

func TestACacheKeepsNoValueThatItFailedToReplace(t *testing.T) {
	ctx := t.Context()
	store := open(t, state.Options{Size: state.MinSize})
	cache := state.NewCache(store, "pages", 0)
	key := []byte("k")
	huge := make([]byte, state.MinSize)
	check(t, cache.Set(ctx, key, []byte("stale")))
	if err := cache.Set(ctx, key, huge); !errors.Is(err, state.ErrTooLarge) {
		t.Errorf("Set: %v", err)
	}
	got, err := cache.Fetch(ctx, nil, key, func([]byte) ([]byte, error) { return huge, nil })
	if !bytes.Equal(got, huge) || err != nil {
		t.Errorf("Fetch: %.10q, %v", got, err)
	}
}

func TestLimitsOnKeysAndValues(t *testing.T) {
	ctx := t.Context()
	store := open(t, state.Options{Size: 4 << 20})
	long := make([]byte, 1<<20+1)
	check(t, store.Set(ctx, long[:state.MaxKeyBytes], long[:1<<20], 0))
	_, _, getErr := store.Get(ctx, nil, long[:state.MaxKeyBytes+1])
	for i, err := range []error{getErr, store.Set(ctx, long[:state.MaxKeyBytes+1], nil, 0), store.Set(ctx, nil, long, 0)} {
		if !errors.Is(err, state.ErrTooLarge) {
			t.Errorf("call %d: %v", i, err)
		}
	}
	if _, err := state.Open("tiny", state.Options{Size: 64}); err == nil || !strings.Contains(err.Error(), "64 KiB") {
		t.Errorf("Open: %v", err)
	}
}

func TestAStoreKeepsItsSizeAndSaysSo(t *testing.T) {
	var logged strings.Builder
	defer log.SetOutput(log.Writer())
	log.SetOutput(&logged)
	first, err := state.Open(t.Name(), state.Options{Size: 1 << 20})
	check(t, err)
	check(t, first.Set(t.Context(), nil, nil, 0))
	second, err := state.Open(t.Name(), state.Options{Size: 2 << 20})
	check(t, err)
	if stats := second.Stats(); stats.Size != 1<<20 || stats.Entries != 1 || !strings.Contains(logged.String(), "keeps its 1048576 bytes") {
		t.Errorf("%+v, and logged %q", stats, &logged)
	}
}

func TestRetryAfterRoundsUp(t *testing.T) {
	for wait, want := range map[time.Duration]int{0: 0, 1: 1, time.Second: 1, time.Second + 1: 2} {
		if got := (state.Decision{RetryAfter: wait}).RetryAfterSeconds(); got != want {
			t.Errorf("%v: got %d", wait, got)
		}
	}
}

func TestCallsAllocateNothing(t *testing.T) {
	if race.Enabled {
		t.Skip("the race detector allocates")
	}
	shared := open(t, state.Options{Size: 1 << 20, Evict: true})
	var store state.Store = shared
	cache := state.NewCache(store, "c", time.Hour)
	limiter := state.NewLimiter(store, "l", 10, time.Hour)
	ctx := t.Context()
	keys := keysOf(2000)
	value := make([]byte, 5000)
	dst := make([]byte, 0, 5000)
	i := 0
	ok := func(_ any, err error) { check(t, err) }
	got := func(_ []byte, _ bool, err error) { check(t, err) }
	for name, call := range map[string]func(){
		"Set and Get":     func() { check(t, store.Set(ctx, keys[i], value, time.Hour)); got(store.Get(ctx, dst, keys[i])) },
		"Add and Get":     func() { ok(store.Add(ctx, value, 1, time.Hour)); got(store.Get(ctx, dst, value)) },
		"CompareAndSwap":  func() { ok(store.SetIfAbsent(ctx, nil, nil, 0)); ok(store.CompareAndSwap(ctx, nil, nil, nil, 0)) },
		"Delete":          func() { ok(store.Delete(ctx, keys[i])) },
		"Allow":           func() { ok(limiter.Allow(ctx, keys[i])) },
		"Allow, long key": func() { ok(limiter.Allow(ctx, value)) },
		"Fetch": func() {
			ok(cache.Fetch(ctx, dst, keys[i/2], func(dst []byte) ([]byte, error) { return append(dst, value...), nil }))
		},
		"keys on the stack": func() {
			var onStack [20]byte
			ok(shared.Add(ctx, []byte("hits"), 1, 0))
			got(shared.Get(ctx, dst, append(onStack[:0], "hits"...)))
			ok(limiter.Allow(ctx, onStack[:]))
		},
	} {
		i = 0
		if n := testing.AllocsPerRun(1000, func() { call(); i++ }); n != 0 {
			t.Errorf("%s: %v allocations", name, n)
		}
	}
}
