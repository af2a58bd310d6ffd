//go:build (!amd64 && !arm64) || race

package fields

import "encoding/binary"

// wordAt returns the eight bytes of s from i on, the first one lowest. This version
// checks the bounds, so tests under the race detector find a caller that oversteps them.
func wordAt(s string, i int) uint64 { return binary.LittleEndian.Uint64(asBytes(s)[i:]) }

// halfWordAt is wordAt for four bytes.
func halfWordAt(s string, i int) uint64 { return uint64(binary.LittleEndian.Uint32(asBytes(s)[i:])) }

// putWordAt is the reverse of wordAt.
func putWordAt(b []byte, i int, word uint64) { binary.LittleEndian.PutUint64(b[i:], word) }
