// Package quirks tells whether the program uses fasthttp's API through package compat.
//
// The data types of compat are aliases of tine's, and programs make them as zero values.
// So only a switch for the whole process can give those fasthttp's behaviour.
package quirks

// Enabled is set while compat is initialised, and never changes afterwards.
var Enabled bool
