// Package engine is the event loop: it watches sockets with epoll and calls a Protocol when
// one has input. It knows no HTTP, and exists on Linux only.
//
// An idle connection is a Conn and nothing else: no goroutine, buffer or timer. A protocol
// runs on the loop's own goroutine, and may block between BeginBlocking and EndBlocking. If
// it does, another goroutine takes the loop over, and the first one finishes that single call
// to OnReadable. Package sched has the means for that.
package engine
