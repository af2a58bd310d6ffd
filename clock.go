package tine

import (
	"time"

	"github.com/tinehttp/tine/internal/limit"
)

// clockGrain is how long a reading of the clock is reused.
const clockGrain = 10 * time.Millisecond

// lastLook is the length of one more read after a timeout. A busy process can notice a
// deadline before input that came in time, and may again wait for its turn to read.
const lastLook = 100 * time.Millisecond

// An instant is a time on the monotonic clock, counted from a clock's epoch.
type instant = time.Duration

type clock struct{ limit.Clock }

func (c *clock) init()                         { c.Init() }
func (c *clock) exact() instant                { return c.Now() }
func (c *clock) coarse() instant               { return c.Coarse() }
func (c *clock) refresh() instant              { return c.Refresh() }
func (c *clock) deadline(at instant) time.Time { return c.Deadline(at) }
func (c *clock) wall(at instant) time.Time     { return c.Wall(at) }
