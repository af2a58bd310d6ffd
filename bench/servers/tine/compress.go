//go:build compress

package main

import "github.com/tinehttp/tine/compress"

func init() { middleware = compress.Handler }
