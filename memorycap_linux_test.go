package tine_test

import (
	"bytes"
	"os"
	"os/exec"
	"testing"

	"github.com/tinehttp/tine/internal/race"
)

// The tests of the limits run once more, in a process to which the kernel gives 384 MiB
// for the server and its clients together.
func TestBoundsHoldUnderAMemoryCap(t *testing.T) {
	if race.Enabled {
		t.Skip("the detector's own memory would count")
	}
	// With cgo each thread reserves a whole stack, and those count too.
	const capped = `ulimit -s 512 && ulimit -d $((384 * 1024)) && exec "$@"`
	child := exec.CommandContext(t.Context(), "sh", "-c", capped, "sh", must(os.Executable()),
		"-test.v", "-test.parallel=2", "-test.run=Limit|Cost|Flood|SlowClients")
	child.Env = append(os.Environ(), "GOMAXPROCS=2", "GOMEMLIMIT=256MiB") // the collector cannot see the cap
	if output, err := child.CombinedOutput(); err != nil || !bytes.Contains(output, []byte("--- PASS: TestCost")) {
		t.Errorf("%v\n%s", err, output)
	}
}
