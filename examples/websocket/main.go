// Command websocket serves an echo at /echo, and at / a chat whose messages reach
// the clients of every worker.
package main

import (
	"context"
	_ "embed"
	"flag"
	"fmt"
	"log"
	"runtime"

	"github.com/tinehttp/tine"
	"github.com/tinehttp/tine/prefork"
	"github.com/tinehttp/tine/state"
	"github.com/tinehttp/tine/websocket"
)

//go:embed chat.html
var page []byte

func main() {
	addr := flag.String("addr", "localhost:8080", "address to listen on")
	workers := flag.Int("workers", 0, "number of workers; 0 means one for each CPU")
	flag.Parse()

	store, err := state.Open("chat", state.Options{})
	if err != nil {
		log.Fatal(err)
	}
	chat := newRoom(store)
	serveEcho := websocket.Handler(echo, websocket.Options{
		MaxMessageSize: 16 << 20,
		Compression:    websocket.CompressionNoContextTakeover,
	})

	p := prefork.New(&tine.Server{Handler: func(ctx *tine.RequestCtx) {
		switch string(ctx.Path()) {
		case "/":
			ctx.Success("text/html; charset=utf-8", page)
		case "/chat":
			chat.join(ctx)
		case "/echo":
			serveEcho(ctx)
		default:
			ctx.NotFound()
		}
	}})
	p.Workers = *workers
	p.Reuseport = runtime.GOOS == "windows" // which cannot share a socket
	p.OnMasterReady = func(pids []int) error {
		fmt.Printf("%d workers serve http://%v\n", len(pids), p.Addr())
		return nil
	}
	if err := p.ListenAndServe(*addr); err != nil {
		log.Fatal(err)
	}
}

func echo(ctx context.Context, conn *websocket.Conn) {
	for {
		kind, message, err := conn.Read(ctx)
		if err != nil || conn.Write(ctx, kind, message) != nil {
			return
		}
	}
}
