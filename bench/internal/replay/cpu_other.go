//go:build !unix

package replay

import "time"

// processCPU is 0 where it is not known.
func processCPU() time.Duration { return 0 }
