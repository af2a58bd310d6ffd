// Files serves a directory with package static, on default settings.
package main

import (
	"log"

	"github.com/tinehttp/tine"
	"github.com/tinehttp/tine/prefork"
	"github.com/tinehttp/tine/static"

	"github.com/tinehttp/tine/bench/internal/site"
)

func main() {
	flags := site.ParseFlags()
	files, err := static.New(static.Config{Dir: flags.Dir})
	if err == nil {
		err = prefork.New(&tine.Server{Handler: files.Serve}).ListenAndServe(flags.Addr)
	}
	if err != nil {
		log.Fatal(err)
	}
}
