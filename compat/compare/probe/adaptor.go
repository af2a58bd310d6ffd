package main

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/valyala/fasthttp"
	"github.com/valyala/fasthttp/expvarhandler"
	"github.com/valyala/fasthttp/fasthttpadaptor"
	"github.com/valyala/fasthttp/pprofhandler"
)

func describe(r *http.Request) string {
	return fmt.Sprintf("%s|%s|%s|%s|%s|%d|%v|%s|%v", r.Method, r.Host, r.RequestURI, r.URL.Path, r.Proto, r.ContentLength, r.Header, must(io.ReadAll(r.Body)), r.Trailer)
}

func probeAdaptor() {
	adapted := serve(fasthttpadaptor.NewFastHTTPHandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.WriteHeader(http.StatusCreated)
		fmt.Fprint(w, describe(r))
	}))
	converted := serve(func(ctx *fasthttp.RequestCtx) {
		var r http.Request
		check(fasthttpadaptor.ConvertRequest(ctx, &r, true))
		ctx.SetBodyString(describe(&r))
	})
	for name, wire := range map[string]string{
		"get":     "GET /a%2Fb?c HTTP/1.1\r\nHost: a\r\nx-one: 1\r\nX-One: 2\r\n\r\n",
		"post":    "POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 2\r\n\r\nab",
		"trailer": "POST / HTTP/1.1\r\nHost: a\r\nTrailer: X-Sum\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nab\r\n0\r\nX-Sum: 3\r\n\r\n",
	} {
		a := exchange(adapted, wire)
		report("adaptor/handler/"+name, a.status, a.header.Get("Content-Type"), a.body)
		report("adaptor/to-http/"+name, exchange(converted, wire).body)

		var req fasthttp.Request
		fasthttpadaptor.ConvertNetHTTPRequestToFastHTTPRequest(must(http.ReadRequest(bufio.NewReader(strings.NewReader(wire)))), &req)
		var written strings.Builder
		must(req.WriteTo(&written))
		report("adaptor/from-http/"+name, describe(must(http.ReadRequest(bufio.NewReader(strings.NewReader(written.String()))))))
	}
	variables := serve(expvarhandler.ExpvarHandler)
	profiles := serve(pprofhandler.PprofHandler)
	a := ask(variables, "GET", "/?r=^expvar")
	report("expvar", a.header.Get("Content-Type"), strings.Join(strings.Fields(a.body), ""), ask(variables, "GET", "/?r=(").status)
	for _, path := range []string{"", "cmdline", "heap", "heap/", "none"} {
		report("pprof/"+path, ask(profiles, "GET", "/debug/pprof/"+path).status)
	}
}
