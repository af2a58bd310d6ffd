//go:build !unix

package table

import "errors"

// On these systems a table has one process, so the clock's origin does not matter and no
// holder can die.

func systemClock() int64 { return 0 }

func lockByte(int, uint64) error { return errors.ErrUnsupported }

func byteIsFree(int, uint64) bool { return false }
