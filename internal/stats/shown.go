package stats

// Shown says that the program can show the counts of requests. If not, the server
// spares itself the counting and the clock. It is set only while packages initialise.
var Shown bool
