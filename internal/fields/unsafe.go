package fields

import (
	"unsafe"
)

// asString views b as a string without a copy. The result must not outlive the call.
func asString(b []byte) string { return *(*string)(unsafe.Pointer(&b)) }

// asBytes is the reverse of asString. The result must never be written to.
func asBytes(s string) []byte { return unsafe.Slice(unsafe.StringData(s), len(s)) }

// blockAt is wordAt for 16 bytes. The result must never be written to.
func blockAt(s string, i int) *[16]byte {
	return (*[16]byte)(unsafe.Add(unsafe.Pointer(unsafe.StringData(s)), i))
}

// PointsInto reports whether s starts within the capacity of buffer.
func PointsInto(s string, buffer []byte) bool {
	offset := uintptr(unsafe.Pointer(unsafe.StringData(s))) - uintptr(unsafe.Pointer(unsafe.SliceData(buffer)))
	return offset < uintptr(cap(buffer))
}
