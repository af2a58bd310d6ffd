//go:build unix && !linux

package prefork

import (
	"os"
	"syscall"
)

const runningImage = ""

// holdRelease holds nothing: only Linux can run a file that has lost its path.
func holdRelease(_ string, routes []route) (*heldRelease, error) {
	return &heldRelease{certificates: make([]*os.File, len(routes))}, nil
}

func (*heldRelease) exec(args []string, attr *syscall.ProcAttr) (int, error) {
	return syscall.ForkExec(programPath, args, attr)
}
