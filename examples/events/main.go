// Command events counts at /events in server-sent events, and shows them at /. A
// client that reconnects, as after a reload, goes on where it was.
package main

import (
	"flag"
	"fmt"
	"log"
	"runtime"
	"strconv"
	"time"

	"github.com/tinehttp/tine"
	"github.com/tinehttp/tine/prefork"
)

const page = `<!doctype html>
<title>Events</title>
<output></output>
<script>
  new EventSource("/events").onmessage = ({lastEventId, data}) => {
    document.querySelector("output").textContent = lastEventId + ": " + data;
  };
</script>
`

func main() {
	addr := flag.String("addr", "localhost:8080", "address to listen on")
	period := flag.Duration("period", time.Second, "time between events")
	flag.Parse()
	if *period <= 0 {
		log.Fatal("-period must be positive")
	}

	p := prefork.New(&tine.Server{Handler: func(ctx *tine.RequestCtx) {
		switch string(ctx.Path()) {
		case "/":
			ctx.SuccessString("text/html; charset=utf-8", page)
		case "/events":
			stream(ctx, *period)
		default:
			ctx.NotFound()
		}
	}})
	p.Reuseport = runtime.GOOS == "windows" // which cannot share a socket
	p.OnMasterReady = func(pids []int) error {
		fmt.Printf("%d workers serve http://%v\n", len(pids), p.Addr())
		return nil
	}
	if err := p.ListenAndServe(*addr); err != nil {
		log.Fatal(err)
	}
}

func stream(ctx *tine.RequestCtx, period time.Duration) {
	id, _ := strconv.ParseUint(string(ctx.Request.Header.Peek(tine.HeaderLastEventID)), 10, 64) // a new client starts at 0
	ctx.SetContentType("text/event-stream")
	ctx.Response.Header.Set(tine.HeaderCacheControl, "no-store")
	ctx.WriteString("retry: 250\n\n")

	ticker := time.NewTicker(period)
	defer ticker.Stop()
	for ctx.Flush() == nil {
		select {
		case now := <-ticker.C:
			id++
			fmt.Fprintf(ctx, "id: %d\ndata: %s\n\n", id, now.Format(time.RFC3339))
		case <-ctx.Context().Done():
			return
		case <-ctx.Draining(): // the client reconnects, to a new worker
			return
		}
	}
}
