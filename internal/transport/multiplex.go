package transport

// This file has what only a Multiplexer needs.

// RunAside calls f on the goroutine of a connection that is OnLoop. If f blocks or takes
// long, another goroutine calls OnReadable again, perhaps while f runs, and RunAside reports
// false. The first call must then return false at once, which leaves the connection open.
// f may use only the methods that any goroutine may call.
func (c *Conn) RunAside(f func()) (resumed bool) { return c.loop.RunAside(f) }

// MayHaveMore reports whether another Poll is likely to find input without a wait. filled
// says that the last one filled its buffer.
func (c *Conn) MayHaveMore(filled bool) bool {
	return c.loop != nil && (filled || c.mayHoldInput())
}

// TryWrite writes as much of p as goes without a wait, which may be nothing.
func (w *Writer) TryWrite(p []byte) (int, error) {
	if w.conn.loop == nil {
		return 0, w.err
	}
	n := w.tryWrite(p, nil)
	return n, w.err
}
