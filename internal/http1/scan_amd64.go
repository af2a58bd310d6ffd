package http1

import "github.com/tinehttp/tine/internal/fields"

// plainFields is plainFieldsGo, sixteen bytes at a time with SSE2. It may load
// from in's spare capacity, and stops early where that runs out.
//
//go:noescape
func plainFields(in []byte, start int, list []fields.Field) (count, end int)
