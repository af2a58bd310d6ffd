package stats

import "github.com/tinehttp/tine/internal/worker"

// Shown says that the program can report the durations of requests. If not, the server
// does not time them. It is set only while packages initialise.
var Shown bool

// Supervised says that this process has a master, which can be asked for its count of
// requests. A process without one does not count, because its cores would contend for the
// counter.
var Supervised = worker.ID() != 0
