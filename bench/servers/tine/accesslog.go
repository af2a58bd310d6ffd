//go:build accesslog

package main

import (
	"io"

	"github.com/tinehttp/tine/accesslog"
)

// Lines are formatted and then dropped, so that no disk is measured.
func init() { middleware = accesslog.New(io.Discard).Handler }
