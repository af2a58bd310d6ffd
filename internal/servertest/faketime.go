package servertest

import (
	"runtime"
	"testing"
	"testing/synctest"
)

// WithFakeTime runs test in a bubble of testing/synctest, where waiting takes no real time.
// Its servers must use the Memory driver or a connection in memory. t must not be parallel yet.
func WithFakeTime(t *testing.T, test func(t *testing.T)) {
	// A channel or timer that is made in a bubble is fatal outside it, so none may cross in a pool.
	emptyPools()
	defer emptyPools()
	synctest.Test(t, test)
}

func emptyPools() {
	runtime.GC()
	runtime.GC() // an item survives the first
}
