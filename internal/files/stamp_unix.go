//go:build unix

package files

import (
	"io/fs"
	"syscall"
)

func stampOf(_ fs.File, info fs.FileInfo) stamp {
	stat, ok := info.Sys().(*syscall.Stat_t)
	if !ok {
		return stamp{}
	}
	return stampOfStat(stat)
}

func stampOfStat(stat *syscall.Stat_t) stamp {
	return stamp{uint64(stat.Dev), uint64(stat.Ino), changeTime(stat)} //nolint:unconvert // the types vary with the system
}
