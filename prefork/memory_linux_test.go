package prefork

import (
	"fmt"
	"os"
	"testing"
)

func TestGOMEMLIMITIsForTheWholeService(t *testing.T) {
	t.Parallel()
	for flag, workers := range map[string]int{"-workers=0": 1, "-workers=2": 2, "-producer=plain": 2} {
		cmd := command(flag)
		cmd.Env = append(os.Environ(), "GOMEMLIMIT=200MiB")
		a := launch(t, cmd).ready()
		if len(a.workers) != workers {
			t.Errorf("%s: workers %v, want %d", flag, a.workers, workers)
		}
		a.expect("/memory", fmt.Sprint(200<<20/workers, " 200MiB"))
	}
}
