package worker

import (
	"errors"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// pin keeps every thread to count of the allowed CPUs, from the one at index first.
func pin(first, count int) error {
	var allowed, own unix.CPUSet
	if err := unix.SchedGetaffinity(0, &allowed); err != nil {
		return os.NewSyscallError("sched_getaffinity", err)
	}
	var cpus []int
	for cpu := 0; len(cpus) < allowed.Count(); cpu++ {
		if allowed.IsSet(cpu) {
			cpus = append(cpus, cpu)
		}
	}
	for i := range count {
		own.Set(cpus[(first+i)%len(cpus)])
	}

	// A new thread inherits its creator's mask, which may not be set yet. So repeat until no
	// new thread appears.
	pinned := map[int]bool{}
	for before := -1; len(pinned) > before; {
		before = len(pinned)
		tasks, err := os.ReadDir("/proc/self/task")
		if err != nil {
			return err
		}
		for _, task := range tasks {
			thread := threadID(task.Name())
			if err := unix.SchedSetaffinity(thread, &own); err != nil && !errors.Is(err, unix.ESRCH) {
				return os.NewSyscallError("sched_setaffinity", err)
			}
			pinned[thread] = true
		}
	}
	return nil
}

// threadID returns a task's id in this process's namespace, which need not be
// that of /proc. Zero, for a thread that has ended, means the caller.
func threadID(task string) int {
	status, _ := os.ReadFile("/proc/self/task/" + task + "/status")
	_, rest, found := strings.Cut(string(status), "\nNSpid:")
	if found {
		ids, _, _ := strings.Cut(rest, "\n")
		task = ids[strings.LastIndexByte(ids, '\t')+1:]
	} else if len(status) == 0 {
		return 0
	}
	id, _ := strconv.Atoi(task)
	return id
}
