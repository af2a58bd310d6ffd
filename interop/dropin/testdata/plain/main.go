// A fasthttp server that asks itself which package serves it.
package main

import (
	"log"
	"net"
	"reflect"

	"github.com/valyala/fasthttp"
)

func main() {
	ask(func(ln net.Listener) {
		log.Fatal(fasthttp.Serve(ln, func(ctx *fasthttp.RequestCtx) { ctx.SetBodyString(reflect.TypeOf(ctx).Elem().PkgPath()) }))
	})
}
