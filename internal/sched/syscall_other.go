//go:build !linux

package sched

// wakeMonitor has nothing to do where no loop hides its system calls from the scheduler.
func wakeMonitor() {}
