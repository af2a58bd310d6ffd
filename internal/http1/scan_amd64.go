package http1

// plainFields is plainFieldsGo, sixteen bytes at a time with SSE2. It may load
// from in's spare capacity, and stops early where that runs out.
//
//go:noescape
func plainFields(in []byte, start int, fields []Field) (count, end int)
