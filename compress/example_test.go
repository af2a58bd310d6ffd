package compress_test

import (
	"compress/gzip"
	"fmt"
	"log"
	"strings"

	"github.com/tinehttp/tine"
	"github.com/tinehttp/tine/compress"
	"github.com/tinehttp/tine/tinetest"
)

func ExampleHandler() {
	handler := compress.Handler(func(ctx *tine.RequestCtx) {
		ctx.Response.Header.Set("ETag", `"v1"`)
		ctx.WriteString(strings.Repeat("hello ", 1000))
	})

	var req tine.Request
	req.Header.Set("Accept-Encoding", "br;q=1, gzip;q=0.8")
	resp, err := tinetest.Do(handler, &req)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%s %s %s\n", resp.Header.ContentEncoding(), resp.Header.Peek("ETag"), resp.Header.Peek("Vary"))
	// Output: br "v1~br" Accept-Encoding
}

func ExampleConfig_Handler() {
	config := compress.Config{Codings: []compress.Coding{compress.Gzip(gzip.BestSpeed)}, MinSize: 2048}
	handler := config.Handler(func(ctx *tine.RequestCtx) { ctx.WriteString(strings.Repeat("hello ", 1000)) })

	var req tine.Request
	req.Header.Set("Accept-Encoding", "zstd, br, gzip")
	resp, err := tinetest.Do(handler, &req)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%s\n", resp.Header.ContentEncoding())
	// Output: gzip
}

func ExampleDecodeRequests() {
	handler := compress.DecodeRequests(func(ctx *tine.RequestCtx) { ctx.Write(ctx.PostBody()) }, 1<<20)

	var req tine.Request
	req.Header.SetMethod("POST")
	req.Header.SetContentEncoding("gzip")
	w := gzip.NewWriter(req.BodyWriter())
	fmt.Fprint(w, "hello")
	w.Close()
	resp, err := tinetest.Do(handler, &req)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%s\n", resp.Body())
	// Output: hello
}
