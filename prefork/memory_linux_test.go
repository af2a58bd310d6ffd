package prefork

import (
	"fmt"
	"os"
	"testing"
)

func TestGOMEMLIMITIsForEachWorker(t *testing.T) {
	t.Parallel()
	cmd := command("-workers=2")
	cmd.Env = append(os.Environ(), "GOMEMLIMIT=200MiB")
	launch(t, cmd).ready().expect("/memory", fmt.Sprint(200<<20, " 200MiB"))
}
