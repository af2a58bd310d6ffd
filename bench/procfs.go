package main

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// family returns root and all its descendants.
func family(root int) ([]int, error) {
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

// runTimes holds each thread's time on a CPU, by the path of its schedstat file.
type runTimes map[string]time.Duration

// readRunTimes covers every thread of root and of its descendants.
func readRunTimes(root int) (runTimes, error) {
	pids, err := family(root)
	if err != nil {
		return nil, err
	}
	times := make(runTimes)
	for _, pid := range pids {
		threads, err := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", pid))
		if err != nil {
			return nil, err
		}
		for _, path := range threads {
			if times[path], err = readNumber[time.Duration](path, ""); err != nil {
				return nil, err
			}
		}
	}
	if times.total() == 0 {
		return nil, fmt.Errorf("no run time for process %d: it has ended, or the kernel keeps no schedstat", root)
	}
	return times, nil
}

func (t runTimes) total() (sum time.Duration) {
	for _, spent := range t {
		sum += spent
	}
	return sum
}

// since returns the CPU time spent after before was read. A thread that ends
// takes its count along, which would make the server look cheap, so that is an error.
func (t runTimes) since(before runTimes) (time.Duration, error) {
	for thread := range before {
		if _, ok := t[thread]; !ok {
			return 0, errors.New("a thread or worker of the server ended during the run")
		}
	}
	return t.total() - before.total(), nil
}

// residentBytes returns the resident memory of root and its descendants.
func residentBytes(root int) (int64, error) {
	pids, err := family(root)
	if err != nil {
		return 0, err
	}
	var sum int64
	for _, pid := range pids {
		// Unlike statm, smaps_rollup counts the pages instead of estimating.
		kib, err := readNumber[int64](fmt.Sprintf("/proc/%d/smaps_rollup", pid), "\nRss:")
		if err != nil {
			return 0, err
		}
		sum += kib << 10
	}
	return sum, nil
}

// readNumber returns the number that follows label in a file, or its first if label is empty.
func readNumber[N ~int64](path, label string) (N, error) {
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
