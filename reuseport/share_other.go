//go:build (!unix && !windows) || solaris

package reuseport

import "errors"

func sharePort(uintptr) error { return &ErrNoReusePort{errors.ErrUnsupported} }
