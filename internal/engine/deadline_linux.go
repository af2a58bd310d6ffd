package engine

import "time"

// WriteDeadline returns what SetWriteDeadline was last given. The zero time means none.
func (c *Conn) WriteDeadline() time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.extra == nil || c.extra.writeDeadline == 0 {
		return time.Time{}
	}
	return c.loop.engine.clock.Time(c.extra.writeDeadline)
}
