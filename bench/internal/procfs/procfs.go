// Package procfs reads what Linux counts about processes.
package procfs

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// Family returns root and then all its descendants.
func Family(root int) ([]int, error) {
	stats, err := filepath.Glob("/proc/[0-9]*/stat")
	if err != nil {
		return nil, err
	}
	children := make(map[int][]int)
	for _, path := range stats {
		stat, err := os.ReadFile(path)
		if err != nil {
			continue // it has just ended
		}
		pid, parent, err := parseStat(stat)
		if err != nil {
			return nil, fmt.Errorf("parse %s: %w", path, err)
		}
		children[parent] = append(children[parent], pid)
	}
	pids := []int{root}
	for i := 0; i < len(pids); i++ {
		pids = append(pids, children[pids[i]]...)
	}
	return pids, nil
}

// parseStat reads "pid (name) state parent ...", where the name may hold spaces and parentheses.
func parseStat(stat []byte) (pid, parent int, err error) {
	if _, err := fmt.Sscan(string(stat), &pid); err != nil {
		return 0, 0, err
	}
	var state string
	_, err = fmt.Sscan(string(stat[bytes.LastIndexByte(stat, ')')+1:]), &state, &parent)
	return pid, parent, err
}

// RunTimes holds each thread's time on a CPU, by the path of its schedstat file.
type RunTimes map[string]time.Duration

// ReadRunTimes covers every thread of root and of its descendants.
func ReadRunTimes(root int) (RunTimes, error) {
	pids, err := Family(root)
	if err != nil {
		return nil, err
	}
	times := make(RunTimes)
	for _, pid := range pids {
		threads, err := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", pid))
		if err != nil {
			return nil, err
		}
		for _, path := range threads {
			times[path], err = Number[time.Duration](path, "")
			if err != nil {
				return nil, err
			}
		}
	}
	if times.Total() == 0 {
		return nil, fmt.Errorf("no run time for process %d: it has ended, or the kernel keeps no schedstat", root)
	}
	return times, nil
}

// Total returns the time of all the threads.
func (t RunTimes) Total() (sum time.Duration) {
	for _, spent := range t {
		sum += spent
	}
	return sum
}

// Since returns the CPU time spent after before was read. A thread that ends
// takes its count along, which would make the server look cheap, so that is an error.
func (t RunTimes) Since(before RunTimes) (time.Duration, error) {
	for thread := range before {
		if _, ok := t[thread]; !ok {
			return 0, errors.New("a thread or worker of the server ended during the run")
		}
	}
	return t.Total() - before.Total(), nil
}

// Memory is resident memory in bytes.
type Memory struct {
	RSS int64 // counts a shared page once for each process
	PSS int64 // divides it among them
}

// Resident returns the memory of these processes together.
func Resident(pids []int) (Memory, error) {
	var sum Memory
	for _, pid := range pids {
		// Unlike statm, smaps_rollup counts the pages instead of estimating.
		path := fmt.Sprintf("/proc/%d/smaps_rollup", pid)
		rss, rssErr := Number[int64](path, "\nRss:")
		pss, pssErr := Number[int64](path, "\nPss:")
		if err := cmp.Or(rssErr, pssErr); err != nil {
			return Memory{}, err
		}
		sum.RSS += rss << 10
		sum.PSS += pss << 10
	}
	return sum, nil
}

// Descriptors returns how many descriptors root and its descendants have open.
func Descriptors(root int) (int, error) {
	pids, err := Family(root)
	if err != nil {
		return 0, err
	}
	var sum int
	for _, pid := range pids {
		entries, err := os.ReadDir(fmt.Sprintf("/proc/%d/fd", pid))
		if err != nil {
			return 0, err
		}
		sum += len(entries)
	}
	return sum, nil
}

// Writes returns how many write calls a process has made.
func Writes(pid int) (int64, error) {
	return Number[int64](fmt.Sprintf("/proc/%d/io", pid), "syscw:")
}

// Sleeps returns how often the threads of a process have given up the CPU to wait.
func Sleeps(pid int) (int64, error) {
	threads, err := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/status", pid))
	if err != nil {
		return 0, err
	}
	var sum int64
	for _, path := range threads {
		n, err := Number[int64](path, "\nvoluntary_ctxt_switches:")
		if err != nil {
			return 0, err
		}
		sum += n
	}
	return sum, nil
}

// Number returns the number that follows label in a file, or its first if label is empty.
func Number[N ~int64](path, label string) (N, error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return 0, err
	}
	_, rest, _ := strings.Cut(string(content), label)
	var n N
	if _, err := fmt.Sscan(rest, &n); err != nil {
		return 0, fmt.Errorf("parse %s: %w", path, err)
	}
	return n, nil
}
