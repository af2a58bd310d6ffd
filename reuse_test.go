package tine_test

import (
	"fmt"
	"io"
	"net"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/tinehttp/tine"
	st "github.com/tinehttp/tine/internal/servertest"
)

// changes are ways for a handler to leave state in a ctx that the server then reuses.
var changes = map[string]tine.RequestHandler{
	"status":          func(ctx *tine.RequestCtx) { ctx.SetStatusCode(tine.StatusTeapot) },
	"reason":          func(ctx *tine.RequestCtx) { ctx.Response.Header.SetStatusMessage([]byte("Fine")) },
	"type":            func(ctx *tine.RequestCtx) { ctx.SetContentType("image/png") },
	"type as a field": func(ctx *tine.RequestCtx) { ctx.Response.Header.Add("content-type", "image/png") },
	"no type":         func(ctx *tine.RequestCtx) { ctx.Response.Header.SetNoDefaultContentType(true) },
	"length":          func(ctx *tine.RequestCtx) { ctx.Response.Header.SetContentLength(7) },
	"server":          func(ctx *tine.RequestCtx) { ctx.Response.Header.SetServer("other") },
	"date":            func(ctx *tine.RequestCtx) { ctx.Response.Header.Set("Date", "today") },
	"coding":          func(ctx *tine.RequestCtx) { ctx.Response.Header.SetContentEncoding("x") },
	"field":           func(ctx *tine.RequestCtx) { ctx.Response.Header.Set("Secret", "1") },
	"cookie":          func(ctx *tine.RequestCtx) { ctx.Response.Header.Add("Set-Cookie", "a=1") },
	"trailer":         func(ctx *tine.RequestCtx) { _ = ctx.Response.Header.SetTrailer("X-Own") },
	"spelling":        func(ctx *tine.RequestCtx) { ctx.Response.Header.DisableNormalizing() },
	"raw body":        func(ctx *tine.RequestCtx) { ctx.Response.SetBodyRaw([]byte("raw")) },
	"large body":      func(ctx *tine.RequestCtx) { ctx.Write(make([]byte, 20<<10)) },
	"stream":          func(ctx *tine.RequestCtx) { ctx.SetBodyStream(strings.NewReader("stream"), -1) },
	"SkipBody":        func(ctx *tine.RequestCtx) { ctx.Response.SkipBody = true },
	"immediate head":  func(ctx *tine.RequestCtx) { ctx.Response.ImmediateHeaderFlush = true },
	"Flush":           func(ctx *tine.RequestCtx) { _ = ctx.Flush() },
	"Error":           func(ctx *tine.RequestCtx) { ctx.Error("no", tine.StatusGone) },
	"PrepareTimeout":  func(ctx *tine.RequestCtx) { ctx.PrepareTimeout() },
	"no hijack":       func(ctx *tine.RequestCtx) { ctx.HijackSetNoResponse(true) },
	"read deadline":   func(ctx *tine.RequestCtx) { _ = ctx.SetReadDeadline(time.Unix(1, 0)) },
	"address":         func(ctx *tine.RequestCtx) { ctx.SetRemoteAddr(&net.TCPAddr{IP: net.IPv4(192, 0, 2, 1)}) },
	"user value":      func(ctx *tine.RequestCtx) { ctx.SetUserValue("user", "a") },
	"request's value": func(ctx *tine.RequestCtx) { ctx.Request.SetUserValue("user", "a") },
	"context":         func(ctx *tine.RequestCtx) { ctx.Context() },
	"method":          func(ctx *tine.RequestCtx) { ctx.Request.Header.SetMethod("DELETE") },
	"target":          func(ctx *tine.RequestCtx) { ctx.Request.SetRequestURI("https://other/" + strings.Repeat("long", 100)) },
	"path":            func(ctx *tine.RequestCtx) { ctx.URI().SetPath("/other") },
	"path as written": func(ctx *tine.RequestCtx) { ctx.URI().DisablePathNormalizing = true },
	"host":            func(ctx *tine.RequestCtx) { ctx.Request.Header.SetHost(strings.Repeat("long", 100)) },
	"query":           func(ctx *tine.RequestCtx) { ctx.QueryArgs().Set("added", "1") },
	"form":            func(ctx *tine.RequestCtx) { ctx.PostArgs().Set("added", "1") },
	"request cookie":  func(ctx *tine.RequestCtx) { ctx.Request.Header.SetCookie("added", "1") },
	"request field":   func(ctx *tine.RequestCtx) { ctx.Request.Header.Add("Added", strings.Repeat("long", 100)) },
	"request body":    func(ctx *tine.RequestCtx) { ctx.Request.AppendBodyString(strings.Repeat("long", 100)) },
	"request stream":  func(ctx *tine.RequestCtx) { ctx.Request.SetBodyStream(strings.NewReader("other"), -1) },
	"request reset":   func(ctx *tine.RequestCtx) { ctx.Request.Reset() },
	"Init":            func(ctx *tine.RequestCtx) { ctx.Init(new(tine.Request), nil, nil) },
	"append to results": func(ctx *tine.RequestCtx) {
		h := &ctx.Request.Header
		for _, result := range [][]byte{ctx.Method(), ctx.RequestURI(), ctx.Host(), h.Peek("Change"), h.RawHeaders(), ctx.PostBody()} {
			_ = append(result, strings.Repeat("\x00", 100)...)
		}
	},
}

// changeOrDescribe makes the change that the request names. Without one, it describes the ctx.
func changeOrDescribe(ctx *tine.RequestCtx) {
	if change := changes[string(ctx.Request.Header.Peek("Change"))]; change != nil {
		change(ctx)
		return
	}
	ctx.Response.Header.Set("x-own", "1")
	fmt.Fprintf(ctx, "%q %s %s|%s|%s|%q", ctx.Request.Header.Header(), ctx.URI().FullURI(), ctx.Path(), ctx.QueryArgs(), ctx.PostArgs(), ctx.PostBody())
	fmt.Fprint(ctx, ctx.AfterResponse(func(int, int64) {}), ctx.Time().IsZero())
	fmt.Fprint(ctx, ctx.RemoteIP(), ctx.UserValue("user"), ctx.Request.IsBodyStream(), ctx.Response.ImmediateHeaderFlush)
}

var timeOfDate = regexp.MustCompile(`\w+, \d+ \w+ \d+ [\d:]+ GMT`)

func TestNothingOfARequestShowsInTheNext(t *testing.T) {
	const target = "/a/../b?q=1"
	last := st.Get(target, "Connection: close")
	lastResponse := func(c *st.Client) string {
		defer c.Close()
		return timeOfDate.ReplaceAllString(string(st.Must(io.ReadAll(c.R))), "")
	}
	for _, d := range []st.Driver{st.Loop, st.Goroutine} {
		s := st.ServeHTTP2(t, d, &tine.Server{Handler: changeOrDescribe})
		p := s.DialHTTP2()
		p.Check(p.WriteWindowUpdate(0, st.MiB))
		describeHTTP2 := func() string {
			stream := p.Receive(p.Get(target))
			text := stream.Status + stream.Body
			for _, field := range stream.Fields {
				text += " " + field.Name + "=" + field.Value
			}
			return timeOfDate.ReplaceAllString(text, "")
		}
		want := lastResponse(s.Dial().Send(last))
		wantHTTP2 := describeHTTP2()
		for range 120 { // enough for the server to begin reuse
			describeHTTP2()
		}
		for name := range changes {
			first := st.Post("/first?f=1", "body", "Change: "+name, "Cookie: a=1")
			pipelined := s.Dial().Send(first + last)
			pipelined.Receive()
			if got := lastResponse(pipelined); got != want {
				t.Errorf("%s, pipelined after %s:\n got %q\nwant %q", d, name, got, want)
			}
			inTurn := s.Dial()
			inTurn.Send(first).Receive()
			if got := lastResponse(inTurn.Send(last)); got != want {
				t.Errorf("%s, after %s:\n got %q\nwant %q", d, name, got, want)
			}
			p.Receive(p.Open(true, st.H2Request("GET", "/first?f=1", "change", name, "cookie", "a=1")))
			if got := describeHTTP2(); got != wantHTTP2 {
				t.Errorf("%s, HTTP/2 after %s:\n got %q\nwant %q", d, name, got, wantHTTP2)
			}
		}
	}
}

func TestDeadlinesLastOneRequest(t *testing.T) {
	const short = 300 * time.Millisecond
	st.EachDriverParallel(t, func(t *testing.T, d st.Driver) {
		c := st.Serve(t, d, &tine.Server{StreamRequestBody: true, Handler: func(ctx *tine.RequestCtx) {
			if ctx.IsGet() {
				_ = ctx.SetReadDeadline(time.Now().Add(short))
				_ = ctx.SetWriteDeadline(time.Now().Add(3 * short))
			}
			st.Echo(ctx)
		}}).Dial()
		c.Send(st.Get("/")).Expect(200, "/")
		time.Sleep(4 * short)
		body := strings.Repeat("b", st.MiB)
		c.Send(st.Post("/", body)).Expect(200, "/"+body)
	})
}
