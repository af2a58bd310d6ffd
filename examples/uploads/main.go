// Command uploads stores files in a directory, in constant memory, each under its
// SHA-256. It takes them from the form at / or as a body:
//
//	curl localhost:8080/files -F file=@photo.jpg
//	curl localhost:8080/files -T photo.jpg
package main

import (
	"flag"
	"fmt"
	"log"
	"os"
	"runtime"

	"github.com/tinehttp/tine"
	"github.com/tinehttp/tine/prefork"
)

const page = `<!doctype html>
<title>Uploads</title>
<form action="/files" method="post" enctype="multipart/form-data">
  <input type="file" name="file" aria-label="Files" multiple required>
  <button>Upload</button>
</form>
`

func main() {
	addr := flag.String("addr", "localhost:8080", "address to listen on")
	dir := flag.String("dir", "uploads", "directory for the files")
	maxSize := flag.Int64("max", 1<<30, "most bytes in one request")
	flag.Parse()
	if err := os.MkdirAll(*dir, 0o700); err != nil {
		log.Fatal(err)
	}

	p := prefork.New(&tine.Server{
		// Only uploads are streamed and may be large. One that declares too much is
		// refused before it is sent.
		Admit: func(ctx *tine.RequestCtx) tine.Admission {
			if isUpload(ctx) {
				return tine.Admission{StreamBody: true, MaxBodySize: *maxSize}
			}
			return tine.Admission{}
		},
		Handler: func(ctx *tine.RequestCtx) {
			switch {
			case isUpload(ctx):
				fileStore(*dir).receive(ctx)
			case string(ctx.Path()) == "/":
				ctx.SuccessString("text/html; charset=utf-8", page)
			default:
				ctx.NotFound()
			}
		},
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

func isUpload(ctx *tine.RequestCtx) bool {
	return string(ctx.Path()) == "/files" && (ctx.IsPost() || ctx.IsPut())
}
