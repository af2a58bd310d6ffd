//go:build !linux

package files

import (
	"io"
	"os"
)

func warmPath(string) {}

func readAt(file *os.File, p []byte, offset int64) (int, error) { return file.ReadAt(p, offset) }

type recentOpen struct{}

func (*Dir) openUnchanged(*File) rangeReader { return nil }

// Transfer does nothing here, and reports false: the caller copies every body.
func Transfer(Destination, io.Reader, int64) (isFile bool, _ error) { return false, nil }
