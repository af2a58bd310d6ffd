//go:build unix

package prefork

import (
	"io/fs"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// notifyOrphans signals that a child has exited, if this process is PID 1. It
// then inherits every orphan, such as a dead worker's subprocesses.
func notifyOrphans() chan os.Signal {
	if os.Getpid() != 1 {
		return nil
	}
	return notify(syscall.SIGCHLD)
}

// reapOrphans reaps the children of PID 1 that nobody is going to wait for.
// Waiting for any child would take exit statuses from the program's os/exec calls.
func reapOrphans(workers []int) {
	if self, _ := os.Readlink("/proc/self"); self != "1" {
		return // not PID 1, or /proc numbers the processes of another namespace
	}
	proc := os.DirFS("/proc")
	entries, _ := fs.ReadDir(proc, ".")
	// Read second, so that it covers every child of the program in entries.
	claimed := append(heldProcesses(proc), workers...)
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil && !slices.Contains(claimed, pid) {
			_, _ = unix.Wait4(pid, nil, unix.WNOHANG, nil) // fails for one that is not our child
		}
	}
}

// heldProcesses returns the processes for which this one holds a pidfd, as
// package os does for each that it starts.
func heldProcesses(proc fs.FS) []int {
	var pids []int
	names, _ := fs.Glob(proc, "self/fdinfo/*")
	for _, name := range names {
		_, rest, _ := strings.Cut(readFile(proc, name), "\nPid:\t")
		number, _, _ := strings.Cut(rest, "\n")
		if pid, err := strconv.Atoi(number); err == nil {
			pids = append(pids, pid)
		}
	}
	return pids
}

// readFile returns nothing for a file that cannot be read.
func readFile(root fs.FS, name string) string {
	text, _ := fs.ReadFile(root, name)
	return string(text)
}
