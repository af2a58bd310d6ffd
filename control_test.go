package tine_test

import (
	"errors"
	"fmt"
	"io"
	"runtime"
	"testing"
	"time"

	"golang.org/x/net/http2"

	"github.com/tinehttp/tine"
)

func TestSendInterim(t *testing.T) {
	c := serve(t, overTLS, &tine.Server{StreamRequestBody: true, Handler: func(ctx *tine.RequestCtx) {
		var interim tine.ResponseHeader
		interim.Set("X-A", "1\r\nX-B: 2")
		for _, status := range []int{200, 101, 102, 100} {
			interim.SetStatusCode(status)
			fmt.Fprint(ctx, ctx.SendInterim(&interim) == nil, " ")
		}
		ctx.Write(ctx.PostBody())
	}}).dial().send(head("PUT", "/", "Expect: 100-continue", "Content-Length: 1"))
	expectText(t, c.r, "HTTP/1.1 102 Processing\r\nX-A: 1  X-B: 2\r\n\r\nHTTP/1.1 100 Continue\r\nX-A: 1  X-B: 2\r\n\r\n")
	c.send("x").expect(200, "false false true true x")
}

func abortOnRequest(ctx *tine.RequestCtx) {
	if echo(ctx); string(ctx.Path()) == "/abort" {
		ctx.Abort()
		_ = ctx.Flush()
	}
}

func TestAbortLosesNoOtherResponse(t *testing.T) {
	onEachDriverAtOnce(t, func(t *testing.T, d driver) {
		c := serveFunc(t, d, abortOnRequest).dial().send(get("/a") + get("/abort"))
		c.expect(200, "/a")
		c.expectClosed()

		p := serveHTTP2(t, d, &tine.Server{Handler: abortOnRequest}).dialHTTP2()
		p.expectReset(p.get("/abort"), http2.ErrCodeInternal)
		p.expect(p.get("/b"), 200, "/b")
	})
}

func TestStopRequestBodyEndsAReadAtAnyMoment(t *testing.T) {
	handler := func(ctx *tine.RequestCtx) {
		_ = ctx.SetReadDeadline(time.Time{})
		body, result := ctx.RequestBodyStream(), make(chan error)
		go func() {
			_, err := io.ReadAll(body)
			result <- err
		}()
		for range ctx.ConnRequestNum() % 20 {
			runtime.Gosched()
		}
		ctx.StopRequestBody()
		fmt.Fprint(ctx, errors.Is(<-result, tine.ErrRequestEnded))
	}
	onEachDriverAtOnce(t, func(t *testing.T, d driver) {
		c := serve(t, d, &tine.Server{Handler: handler, StreamRequestBody: true}).dial()
		p := serveHTTP2(t, d, &tine.Server{Handler: handler, StreamRequestBody: true}).dialHTTP2()
		for range 60 {
			c.send(head("PUT", "/", "Content-Length: 2")+"a").expect(200, "true")
			c.send("b")
			p.expect(p.open(false, request("PUT", "/")), 200, "true")
		}
	})
}
