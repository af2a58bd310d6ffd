//go:build !unix

package worker

import "unsafe"

func obtainRegion(_ string, size int) (*Region, error) {
	words := make([]uint64, (size-1)/8+1) // for their alignment
	return &Region{Bytes: unsafe.Slice((*byte)(unsafe.Pointer(&words[0])), size), FD: -1}, nil
}
