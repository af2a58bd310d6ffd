package worker

import "time"

// Version is the version of the protocol: one JSON object a line, on a Unix
// stream socket whose end of file means that the other side has died.
//
// A master and its workers may come from different releases. Both ignore kinds
// and fields that they do not know, so additions keep the version. A worker
// refuses a master whose version it cannot speak.
const Version = 1

// MaxErrorBytes is the longest [Message.Error] that is sure to fit in a message.
const MaxErrorBytes = 8 << 10

// Kind says what a message means.
type Kind string

// What a master sends.
const (
	// Assign is the first message. It is written before the worker starts, and
	// its opening bytes tell a control socket from any other descriptor 4.
	Assign Kind = "tine-assign"
	// Adopt carries one more listening socket for the worker to serve.
	Adopt Kind = "adopt"
	// HaveRegion answers WantRegion with a descriptor or an error.
	HaveRegion Kind = "region"
)

// What a worker sends, in this order. Ready is left out if Draining comes first.
const (
	// Hello says that the program has started up and is about to call Serve.
	Hello Kind = "hello"
	// Ready says that Serve is running.
	Ready Kind = "ready"
	// Draining says that the worker takes no more connections and will exit.
	Draining Kind = "draining"
)

// What a worker may send at any time.
const (
	// WantRegion asks for shared memory. A worker waits for the answer before it asks again.
	WantRegion Kind = "want-region"
	// Unfit gives the reason why the worker will not come to serve.
	Unfit Kind = "unfit"
)

// Message is one line of the protocol. Each field belongs to the kinds named
// beside it, and is zero in the others.
type Message struct {
	Kind    Kind          `json:"kind"`              // stays first: see Assign
	Version int           `json:"version,omitempty"` // Assign, Hello
	Slot    int           `json:"slot,omitempty"`    // Assign: the worker's place, from 0
	Workers int           `json:"workers,omitempty"` // Assign: how many slots there are
	Grace   time.Duration `json:"grace,omitempty"`   // Assign: how long a drain may take
	Restore []string      `json:"restore,omitempty"` // Assign: see Environ
	Seat    int           `json:"seat,omitempty"`    // Assign
	Name    string        `json:"name,omitempty"`    // WantRegion
	Size    int64         `json:"size,omitempty"`    // WantRegion
	Error   string        `json:"error,omitempty"`   // Draining: why Serve ended, if it did so unasked

	// Files are descriptors that travel with the message. The sender keeps its
	// own, and the receiver must close the copies.
	Files []int `json:"-"`
}
