//go:build adapted

package main

import (
	"net/http"

	"github.com/tinehttp/tine/nethttp"

	"github.com/tinehttp/tine/bench/internal/replay"
	"github.com/tinehttp/tine/bench/internal/site"
)

func serve(flags site.Flags, handler http.Handler) error {
	server := nethttp.NewServer(handler)
	server.CleartextHTTP2 = flags.HTTP2
	switch {
	case flags.Replay != "":
		return replay.Print(server.Serve, flags)
	case flags.Cert != "":
		return server.ListenAndServeTLS(flags.Addr, flags.Cert, flags.Key)
	}
	return server.ListenAndServe(flags.Addr)
}
