package stats

import "github.com/tinehttp/tine/internal/worker"

// Shown says that the program can show the durations of requests. If not, the server
// spares itself the clock. It is set only while packages initialise.
var Shown bool

// Supervised says that a master can be asked for this process's count of requests.
// A process without one, where many cores would contend for the word, need not count.
var Supervised = worker.Seat() != 0
