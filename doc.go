// Package tine is an HTTP/1.1 and HTTP/2 server that runs handlers on an event loop
// and still lets them block.
//
//	server := &tine.Server{Handler: func(ctx *tine.RequestCtx) { ctx.WriteString("hello") }}
//	if err := server.ListenAndServe(":8080"); err != nil {
//		log.Fatal(err)
//	}
//
// Package prefork runs the same server in one process for each core.
//
// # Lifetime of data
//
// A [RequestCtx], its Request and Response, and every []byte taken from them
// are reused once the response has been sent. Copy what you keep; strings and
// [RequestCtx.Context] are already yours.
package tine
