package main

import (
	"context"
	"fmt"
	"net/netip"
	"os"

	"github.com/tinehttp/tine"
	"github.com/tinehttp/tine/prefork"

	"github.com/tinehttp/tine/bench/internal/site"
)

var serverAddr = netip.MustParseAddrPort("127.0.0.1:8080")

func serve(opts options) error {
	p := prefork.New(&tine.Server{Handler: func(ctx *tine.RequestCtx) {
		ctx.SetContentType(site.TypeText)
		ctx.SetBodyString(site.Hello)
	}})
	p.Workers = opts.workers
	p.Reuseport = true // spreads evenly, so that no worker runs out of descriptors
	p.OnMasterReady = func([]int) error {
		// /proc is the machine's, and numbers processes as they are seen from outside.
		pid, err := os.Readlink("/proc/self")
		if err == nil {
			_, err = fmt.Println(pid)
		}
		return err
	}
	return p.ListenAndServe(serverAddr.String())
}

// startServer returns the master's number in /proc, once all its workers serve.
func startServer() (master int, err error) {
	cmd, err := selfCommand(context.Background(), "serve")
	if err != nil {
		return 0, err
	}
	output, err := cmd.StdoutPipe()
	if err != nil {
		return 0, err
	}
	if err := cmd.Start(); err != nil {
		return 0, err
	}
	_, err = fmt.Fscanln(output, &master)
	return master, err
}
