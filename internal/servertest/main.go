package servertest

import (
	"flag"
	"testing"

	"github.com/tinehttp/tine/internal/leaktest"
)

// Main is the TestMain of a package that uses this one. It fails if a goroutine outlives the tests.
func Main(m *testing.M) {
	// The parallel tests wait for timeouts, so more of them can run than there are CPUs.
	// The command line is parsed later, and overrides this.
	if err := flag.Set("test.parallel", "64"); err != nil {
		panic(err)
	}
	leaktest.Main(m)
}
