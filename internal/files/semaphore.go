package files

// A Semaphore bounds the goroutines that do one kind of work at a time.
type Semaphore chan struct{}

// NewSemaphore returns one for the calls that wait for a file system. Each holds a thread,
// and the runtime ends a process that has 10,000.
func NewSemaphore() Semaphore { return make(Semaphore, 1024) }

// Acquire waits for a slot.
func (s Semaphore) Acquire() { s <- struct{}{} }

// Release frees a slot.
func (s Semaphore) Release() { <-s }
