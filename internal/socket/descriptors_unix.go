//go:build unix

package socket

import (
	"math"
	"syscall"
)

// MaxDescriptors returns how many descriptors the process may have open just now.
func MaxDescriptors() int64 {
	var descriptors syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_NOFILE, &descriptors) != nil {
		return math.MaxInt32
	}
	return int64(min(descriptors.Cur, math.MaxInt32))
}
