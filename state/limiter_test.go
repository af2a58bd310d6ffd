package state_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/tinehttp/tine/state"
	"github.com/tinehttp/tine/state/internal/storetest"
)

func TestAFloodOfKeysLocksNobodyOut(t *testing.T) {
	for _, storeSize := range []int{state.MinSize, 1 << 20} {
		for _, keySize := range []int{16, 256, 1000} {
			t.Run(fmt.Sprint(storeSize, "/", keySize), func(t *testing.T) {
				storetest.Flood(t, open(t, state.Options{Size: storeSize}), storeSize/64, keySize)
			})
		}
	}
}

func TestALongKeyTakesOneBlock(t *testing.T) {
	store := open(t, state.Options{})
	_, err := state.NewLimiter(store, "login", 1, time.Hour).Allow(t.Context(), make([]byte, 60_000))
	check(t, err)
	if used := store.Stats().Used; used != 128 {
		t.Errorf("it takes %d bytes", used)
	}
}

func TestACountFromAFloodIsKeptOnceThereIsRoom(t *testing.T) {
	ctx := t.Context()
	store := open(t, state.Options{Size: state.MinSize})
	limiter := state.NewLimiter(store, "l", 10, time.Hour)
	cache := state.NewCache(store, "c", 0)
	keys := keysOf(1000)
	remaining := func(key []byte) int {
		decision, err := limiter.Allow(ctx, key)
		check(t, err)
		return decision.Remaining
	}
	for _, key := range keys {
		remaining(key)
	}
	remaining(nil)
	for _, key := range keys {
		check(t, limiter.Reset(ctx, key))
	}
	remaining(nil)
	for _, key := range keys {
		check(t, cache.Set(ctx, key, key))
	}
	if got := remaining(nil); got != 7 {
		t.Errorf("%d events remain after 3 of 10", got)
	}
}
