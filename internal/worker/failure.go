package worker

import "sync/atomic"

var startFailure atomic.Pointer[error]

// FailStart records that this release cannot serve. In a worker that does not
// serve yet, ListenAndServe then returns the first such error, and the master
// is told the cause even if the program ignores it. Elsewhere it has no effect.
func FailStart(err error) {
	if err != nil && startFailure.CompareAndSwap(nil, &err) && masterConn != nil {
		masterConn.Notify(Message{Kind: StartFailed, Error: ErrorText(err)})
	}
}

// StartFailure returns the first error given to [FailStart], or nil.
func StartFailure() error {
	if err := startFailure.Load(); err != nil {
		return *err
	}
	return nil
}
