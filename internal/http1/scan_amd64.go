package http1

import (
	"golang.org/x/sys/cpu"

	"github.com/tinehttp/tine/internal/fields"
)

var hasAVX2 = cpu.X86.HasAVX2 && cpu.X86.HasBMI1 //nolint:unused // the assembly reads it

// plainFields is plainFieldsGo, 32 bytes at a time if the processor has AVX2. It may load
// from in's spare capacity, and stops early where that runs out.
//
//go:noescape
func plainFields(in []byte, start int, list *[]fields.Field, found *scan) (end int)
