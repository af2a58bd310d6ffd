package prefork

import (
	"os"
	"strconv"
	"strings"
)

// isTraced reports whether a debugger is attached to a process.
func isTraced(pid int) bool {
	status := readFile(os.DirFS("/proc"), strconv.Itoa(pid)+"/status")
	_, tracer, found := strings.Cut(status, "\nTracerPid:\t")
	return found && !strings.HasPrefix(tracer, "0\n")
}
