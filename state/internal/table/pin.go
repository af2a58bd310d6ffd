package table

import _ "unsafe" // for linkname

// A goroutine that the scheduler preempts waits for a whole round of its process's
// run queue, which takes seconds in a busy one. So a goroutine is pinned for as long
// as it holds a lock. A pinned goroutine must not sleep, yield, make a system call or
// run code of the caller's, such as a method of its context.
//
// The runtime keeps these two open to other packages (go.dev/issue/67401). They nest.

//go:linkname pin runtime.procPin
func pin() int

//go:linkname unpin runtime.procUnpin
func unpin()

// longCopy is the size from which a read is pinned for nearly all of its time.
const longCopy = 1 << 10

// allowPreemption follows a hold that may have been long. The runtime drops a request
// for preemption that finds the goroutine pinned, and unpin does not renew it. A loop of
// long holds would thus keep the scheduler and the collector waiting for seconds.
// Leaving the lock of a channel does renew it, and unlike Gosched yields only if asked.
func allowPreemption() { <-closedChannel }

var closedChannel = make(chan struct{})

func init() { close(closedChannel) }
