package stats

// Timed says that the program can show latencies, so that the server has to read
// the exact clock after each request. It is set only while packages initialise.
var Timed bool
