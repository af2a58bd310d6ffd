//go:build !linux && !darwin && !freebsd

package admin

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"runtime"
)

var errUnsupported = fmt.Errorf("masters have no local socket on %s: %w", runtime.GOOS, errors.ErrUnsupported)

func ownerOf(fs.FileInfo) int           { return -1 }
func isAlive(int) bool                  { return true }
func peerOf(*net.UnixConn) (int, error) { return -1, errUnsupported }
