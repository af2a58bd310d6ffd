//go:build !adapted

package main

import (
	"net/http"

	"github.com/tinehttp/tine/bench/internal/replay"
	"github.com/tinehttp/tine/bench/internal/site"
)

func serve(flags site.Flags, handler http.Handler) error {
	server := &http.Server{Addr: flags.Addr, Handler: handler}
	if flags.HTTP2 {
		server.Protocols = new(http.Protocols)
		server.Protocols.SetHTTP2(true)
		server.Protocols.SetUnencryptedHTTP2(true)
	}
	switch {
	case flags.Replay != "":
		return replay.Print(server.Serve, flags)
	case flags.Cert != "":
		return server.ListenAndServeTLS(flags.Cert, flags.Key)
	}
	return server.ListenAndServe()
}
