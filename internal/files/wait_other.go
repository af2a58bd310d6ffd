//go:build !linux

package files

import "os"

func warmPath(string) {}

func readAt(file *os.File, p []byte, offset int64) (int, error) { return file.ReadAt(p, offset) }

// Warm does nothing here.
func Warm(*os.File, int64, int64) {}
