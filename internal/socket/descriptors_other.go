//go:build !unix

package socket

import "math"

// MaxDescriptors returns how many descriptors the process may have open just now.
func MaxDescriptors() int64 { return math.MaxInt32 }
