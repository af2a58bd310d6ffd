package http2

import "unsafe"

// The encoder takes fields both as bytes and as strings. It changes neither, and keeps
// neither beyond a call, so it may view one as the other without a copy.

func asString(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }
func asBytes(s string) []byte  { return unsafe.Slice(unsafe.StringData(s), len(s)) }
