package main

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/valyala/fasthttp"
)

func serve(handler fasthttp.RequestHandler) (address string) {
	ln := listen()
	go func() { check((&fasthttp.Server{Handler: handler}).Serve(ln)) }()
	return ln.Addr().String()
}

// An answer is a response as net/http reads it. Its status is zero if there was none.
type answer struct {
	status int
	header http.Header
	body   string
}

func exchange(address, wire string) answer {
	conn := must(net.Dial("tcp", address))
	defer conn.Close()
	check(conn.SetDeadline(time.Now().Add(10 * time.Second)))
	must(io.WriteString(conn, wire))
	_ = conn.(*net.TCPConn).CloseWrite() // so that no server waits for more; one may have answered and reset already
	method, _, _ := strings.Cut(wire, " ")
	resp, err := http.ReadResponse(bufio.NewReader(conn), &http.Request{Method: method})
	if err != nil {
		return answer{}
	}
	defer resp.Body.Close()
	return answer{resp.StatusCode, resp.Header, string(must(io.ReadAll(resp.Body)))}
}

func ask(address, method, target string, fields ...string) answer {
	return exchange(address, method+" "+target+" HTTP/1.1\r\n"+strings.Join(append(fields, "Host: a.test"), "\r\n")+"\r\n\r\n")
}

func echo(ctx *fasthttp.RequestCtx) {
	fmt.Fprintf(ctx, "%s|%s|%s|%s|%s|%s|%s|%s|%s", ctx.Method(), ctx.Host(), ctx.Path(), ctx.QueryArgs(), ctx.PostArgs(), ctx.FormValue("a"),
		ctx.Request.Header.Cookie("c"), ctx.Request.Header.Peek("x-one"), ctx.PostBody())
}

func probeServer() {
	address := serve(echo)
	d := newDice(2)
	for i := range samples {
		wire := d.pick("GET", "POST", "PUT", "DELETE", "PATCH", "HEAD") + " " + d.path() + "?" + d.query() + " HTTP/1.1\r\n" +
			d.pick("Host: a.test", "host:A.TEST:80") + "\r\n" + d.pick("", "Content-Type: application/x-www-form-urlencoded\r\n") +
			d.pick("", "Cookie: c=1; d=2\r\n", "cookie: d=2;c=\"q\"\r\n") + d.text(2, "X-One: a\r\n", "x-ONE:\t b \r\n", "X-Empty:\r\n")
		body := "a=b" + d.query()
		if d.IntN(2) == 0 {
			wire += fmt.Sprintf("Content-Length: %d\r\n\r\n%s", len(body), body)
		} else {
			wire += fmt.Sprintf("Transfer-Encoding: chunked\r\n\r\n%x\r\n%s\r\n0\r\n\r\n", len(body), body)
		}
		a := exchange(address, wire)
		report(fmt.Sprint("server/seeded/", i), wire, a.status, a.header.Get("Content-Type"), a.body)
	}
	const post = "POST / HTTP/1.1\r\nHost: a\r\n"
	for name, wire := range map[string]string{
		"http-1.0":           "GET / HTTP/1.0\r\n\r\n",
		"no-host":            "GET / HTTP/1.1\r\n\r\n",
		"two-hosts":          "GET / HTTP/1.1\r\nHost: a\r\nHost: b\r\n\r\n",
		"absolute-target":    "GET http://b/ HTTP/1.1\r\nHost: a\r\n\r\n",
		"bare-lf":            "GET / HTTP/1.1\nHost: a\n\n",
		"folded-field":       post + "X-One: a\r\n b\r\n\r\n",
		"space-before-colon": post + "X-One : a\r\n\r\n",
		"two-lengths":        post + "Content-Length: 1\r\nContent-Length: 2\r\n\r\nab",
		"length-and-chunks":  post + "Content-Length: 5\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n",
		"unknown-coding":     post + "Transfer-Encoding: gzip, chunked\r\n\r\n0\r\n\r\n",
		"bad-chunk":          post + "Transfer-Encoding: chunked\r\n\r\nzz\r\n\r\n",
		"large-body":         post + "Content-Length: 5000000\r\n\r\n",
		"large-cookie":       post + "Cookie: d=" + strings.Repeat("x", 6000) + "\r\n\r\n",
	} {
		report("server/"+name, exchange(address, wire).status)
	}
	probeResponses()
	probeCompression()
}

func probeResponses() {
	for name, handler := range map[string]fasthttp.RequestHandler{
		"empty":      func(*fasthttp.RequestCtx) {},
		"error":      func(ctx *fasthttp.RequestCtx) { ctx.Error("no", 403) },
		"not-found":  (*fasthttp.RequestCtx).NotFound,
		"redirect":   func(ctx *fasthttp.RequestCtx) { ctx.Redirect("../b?c", 307) },
		"no-content": func(ctx *fasthttp.RequestCtx) { ctx.SetStatusCode(204); ctx.SetBodyString("x") },
		"stream":     func(ctx *fasthttp.RequestCtx) { ctx.SetBodyStream(strings.NewReader("abc"), -1) },
		"line-break": func(ctx *fasthttp.RequestCtx) { ctx.Response.Header.Set("Location", "a\r\nB: c") },
	} {
		a := ask(serve(handler), "GET", "/x/y/z")
		report("response/"+name, a.status, a.header.Get("Content-Type"), a.header.Get("Location"), a.body)
	}
	report("response/server-name", ask(serve(echo), "GET", "/").header.Get("Server"))
}

func probeCompression() {
	address := serve(fasthttp.CompressHandlerBrotliLevel(func(ctx *fasthttp.RequestCtx) {
		ctx.SetContentTypeBytes(ctx.FormValue("type"))
		ctx.Response.Header.Set("ETag", `"v"`)
		ctx.SetBodyString(strings.Repeat("a", ctx.QueryArgs().GetUintOrZero("size")))
	}, 4, 6))
	get := func(contentType string, size int, accepted string) http.Header {
		return ask(address, "GET", fmt.Sprintf("/?type=%s&size=%d", contentType, size), "Accept-Encoding: "+accepted).header
	}
	for _, accepted := range []string{"gzip", "deflate", "zstd", "gzip, br", "zstd, gzip", "zstd, deflate", "identity", "gzip;q=0", "br;q=0.1, gzip", "gzip;q=0.5", "*"} {
		report("compress/accept/"+accepted, get("text/html", 500, accepted).Get("Content-Encoding"))
	}
	for _, contentType := range strings.Fields("application/json application/octet-stream image/png image/svg%2Bxml font/woff video/mp4") {
		report("compress/type/"+contentType, get(contentType, 500, "gzip").Get("Content-Encoding"))
	}
	report("compress/size", get("text/html", 199, "gzip").Get("Content-Encoding"), get("text/html", 200, "gzip").Get("Content-Encoding"))
	report("compress/vary", get("text/html", 500, "gzip").Get("Vary"), get("text/html", 500, "identity").Get("Vary"))
	report("compress/etag", get("text/html", 500, "gzip").Get("ETag"))
}
