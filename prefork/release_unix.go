//go:build unix && !linux

package prefork

import (
	"os"
	"syscall"
)

const runningImage = ""

// holdRelease holds nothing: only Linux can run a file that has lost its path.
func holdRelease(_ string, routes []route, dir, _ directory) (*heldRelease, error) {
	return &heldRelease{dir: dir, certificates: make([]*os.File, len(routes))}, nil
}

func (r *heldRelease) workerDir() string { return r.dir.forWorker() }

func (*heldRelease) exec(args []string, attr *syscall.ProcAttr) (int, error) {
	return syscall.ForkExec(programPath, args, attr)
}
