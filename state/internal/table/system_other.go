//go:build !unix

package table

import "errors"

// Here a table has one process, so any origin will do and nobody is outlived.

func systemClock() int64 { return 0 }

func lockByte(int, uint64) error { return errors.ErrUnsupported }

func byteIsFree(int, uint64) bool { return false }
