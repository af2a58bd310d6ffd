package message

import "unsafe"

// asString lets the []byte twin of a method share the string twin's code without
// a copy. The result must not outlive the call.
func asString(b []byte) string { return *(*string)(unsafe.Pointer(&b)) }

// asBytes is the reverse of asString. The result must never be written to.
func asBytes(s string) []byte { return unsafe.Slice(unsafe.StringData(s), len(s)) }
