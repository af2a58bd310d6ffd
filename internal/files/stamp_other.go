//go:build !unix && !windows

package files

import "io/fs"

func stampOf(fs.File, fs.FileInfo) stamp { return stamp{} }
