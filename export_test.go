package tine

// Listen is the listener of ListenAndServe, whose port a test needs to learn.
var Listen = listen

// BufferedBytes returns what counts towards MaxBufferedBytes just now.
func (s *Server) BufferedBytes() int64 { return s.memory.Used() }

// BufferLimit returns MaxBufferedBytes as it applies.
func (s *Server) BufferLimit() int64 { return s.memory.Limit() }
