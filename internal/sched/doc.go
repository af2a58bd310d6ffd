// Package sched holds what tine assumes about the Go scheduler. It knows no socket, and
// each assumption has a test here that fails without it.
//
// An event loop needs three things of it. A [Baton] lets another goroutine take the loop
// over when a handler blocks. A [TimeSlice] lets other goroutines run beside a busy loop.
// A watchdog, which [Watch] starts, makes up for the system calls that a loop hides from
// the scheduler.
package sched
