//go:build (amd64 || arm64) && !race

package fields

import "unsafe"

// wordAt returns the eight bytes of s from i on, which the caller must know to be there.
// A check of the bounds would cost as much as the work that is done on a word.
func wordAt(s string, i int) uint64 {
	return *(*uint64)(unsafe.Add(unsafe.Pointer(unsafe.StringData(s)), i))
}

// halfWordAt is wordAt for four bytes.
func halfWordAt(s string, i int) uint64 {
	return uint64(*(*uint32)(unsafe.Add(unsafe.Pointer(unsafe.StringData(s)), i)))
}

// putWordAt is the reverse of wordAt.
func putWordAt(b []byte, i int, word uint64) {
	*(*uint64)(unsafe.Add(unsafe.Pointer(unsafe.SliceData(b)), i)) = word
}
