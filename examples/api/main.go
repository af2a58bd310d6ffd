// Command api is a JSON API for notes, with a route table and an access log. The
// workers share the notes.
//
//	curl -i localhost:8080/notes --json '{"text": "buy milk"}'
//	curl localhost:8080/notes/1
package main

import (
	"flag"
	"fmt"
	"log"
	"os"
	"runtime"

	"github.com/tinehttp/tine"
	"github.com/tinehttp/tine/accesslog"
	"github.com/tinehttp/tine/prefork"
	"github.com/tinehttp/tine/state"
)

func main() {
	addr := flag.String("addr", "localhost:8080", "address to listen on")
	flag.Parse()

	store, err := state.Open("notes", state.Options{})
	if err != nil {
		log.Fatal(err)
	}
	n := notes{store}
	table := routes{
		{tine.MethodPost, "/notes", n.create},
		{tine.MethodGet, "/notes/{id}", n.get},
		{tine.MethodPut, "/notes/{id}", n.replace},
		{tine.MethodDelete, "/notes/{id}", n.remove},
	}

	p := prefork.New(&tine.Server{
		Handler:            accesslog.Handler(table.serve, os.Stdout),
		MaxRequestBodySize: 64 << 10,
	})
	p.Reuseport = runtime.GOOS == "windows" // which cannot share a socket
	p.OnMasterReady = func(pids []int) error {
		fmt.Printf("%d workers serve http://%v\n", len(pids), p.Addr())
		return nil
	}
	if err := p.ListenAndServe(*addr); err != nil {
		log.Fatal(err)
	}
}
