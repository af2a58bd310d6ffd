//go:build adapted

package main

import (
	"net/http"

	"github.com/tinehttp/tine/nethttp"

	"github.com/tinehttp/tine/bench/internal/site"
)

func serve(flags site.Flags, handler http.Handler) error {
	return nethttp.NewServer(handler).ListenAndServe(flags.Addr)
}
