package sched

import _ "unsafe" // for linkname

// Pin keeps the calling goroutine from being preempted until Unpin. A preempted goroutine
// waits for a whole round of the run queue, which takes seconds in a busy process: too long
// for one that holds a lock which other processes need. A pinned goroutine must not sleep,
// yield, make a system call or run a user's code. Calls nest.
func Pin() { procPin() }

// Unpin undoes one Pin.
func Unpin() { procUnpin() }

// AllowPreemption follows an Unpin after what may have been a long time. The runtime drops a
// request for preemption that finds the goroutine pinned, so a loop of long pins would keep
// the scheduler and the collector waiting for seconds. Leaving the lock of a channel renews
// the request, and unlike Gosched yields only if there was one.
func AllowPreemption() { <-closedChannel }

var closedChannel = make(chan struct{})

func init() { close(closedChannel) }

// The runtime keeps these two open to other packages (go.dev/issue/67401).

//go:linkname procPin runtime.procPin
func procPin() int

//go:linkname procUnpin runtime.procUnpin
func procUnpin()
