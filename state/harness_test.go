package state_test

import (
	"fmt"
	"sync/atomic"
	"testing"

	"github.com/tinehttp/tine/state"
)

var opened atomic.Int64

// open returns a store that nothing has used.
func open(tb testing.TB, options state.Options) *state.Shared {
	tb.Helper()
	store, err := state.Open(fmt.Sprint("test-", opened.Add(1)), options)
	check(tb, err)
	return store
}

func check(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}
