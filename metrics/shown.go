package metrics

import "github.com/tinehttp/tine/internal/stats"

func init() { stats.Shown = true }
