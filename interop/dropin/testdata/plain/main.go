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
		handler := func(ctx *fasthttp.RequestCtx) { ctx.SetBodyString(reflect.TypeOf(ctx).Elem().PkgPath()) }
		if err := fasthttp.Serve(ln, handler); err != nil {
			log.Fatal(err)
		}
	})
}
