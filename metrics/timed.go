package metrics

import "github.com/tinehttp/tine/internal/stats"

// A program that cannot show the histogram spares itself the clock.
func init() { stats.Timed = true }
