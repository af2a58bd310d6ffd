package main

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/valyala/fasthttp"
	"github.com/valyala/fasthttp/fasthttpadaptor"
)

func flush(w http.ResponseWriter) { check(http.NewResponseController(w).Flush()) }

func writing(text string, fields ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		for i := 0; i < len(fields); i += 2 {
			w.Header().Add(fields[i], fields[i+1])
		}
		fmt.Fprint(w, text)
	}
}

var adaptedHandlers = map[string]http.HandlerFunc{
	"nothing": func(http.ResponseWriter, *http.Request) {},
	"status": func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusAccepted)
		w.WriteHeader(http.StatusGone)
	},
	"no-content":  func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusNoContent); fmt.Fprint(w, "x") },
	"empty":       writing(""),
	"html":        writing("<html>"),
	"large":       writing(strings.Repeat("x", 100_000)),
	"fields":      writing("x", "Content-Type", "a/b", "X-Outer", "inner", "Set-Cookie", "a=2", "Set-Cookie", "b=3", "Server", "s", "Date", "d"),
	"encoded":     writing("<html>", "Content-Encoding", "gzip"),
	"length":      writing("abc", "Content-Length", "3"),
	"short":       writing("abc", "Content-Length", "5"),
	"long":        writing("abc", "Content-Length", "1"),
	"close":       writing("x", "Connection", "close"),
	"chunked":     writing("x", "Transfer-Encoding", "chunked"),
	"sees-outer":  func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, w.Header()) },
	"late-status": func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "x"); w.WriteHeader(http.StatusNotFound) },
	"late-field":  func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "x"); w.Header().Set("X-Late", "1") },
	"only-length": func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Content-Length", "7") },
	"no-type": func(w http.ResponseWriter, _ *http.Request) {
		w.Header()["Content-Type"] = nil
		fmt.Fprint(w, "<html>")
	},
	"slow": func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, strings.Repeat("x", 5000))
		time.Sleep(60 * time.Millisecond)
	},
	"flushed": func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, "<html>")
		flush(w)
		w.Header().Set("X-Late", "1")
		fmt.Fprint(w, "b")
	},
	"flushed-first": func(w http.ResponseWriter, _ *http.Request) { flush(w); fmt.Fprint(w, "<html>") },
	"flushed-length": func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", "2")
		fmt.Fprint(w, "a")
		flush(w)
		fmt.Fprint(w, "b")
	},
	"trailer": func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Trailer", "X-Sum")
		fmt.Fprint(w, "a")
		w.Header().Set("X-Sum", "1")
		w.Header().Set(http.TrailerPrefix+"X-More", "2")
	},
	"flushed-trailer": func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Trailer", "X-Sum")
		flush(w)
		fmt.Fprint(w, "a")
		w.Header().Set("X-Sum", "1")
		w.Header().Set(http.TrailerPrefix+"X-More", "2")
	},
	"context": func(w http.ResponseWriter, r *http.Request) {
		_, isCtx := r.Context().(*fasthttp.RequestCtx)
		fmt.Fprint(w, isCtx, r.Context().Value("user"), r.Context().Err())
	},
	"writer": func(w http.ResponseWriter, _ *http.Request) {
		_, flushes := w.(http.Flusher)
		_, hijacks := w.(http.Hijacker)
		control := http.NewResponseController(w)
		fmt.Fprint(w, flushes, hijacks, control.SetWriteDeadline(time.Time{}), control.SetReadDeadline(time.Time{}))
	},
}

// probeAdaptedResponses shows what middleware around an adapted handler sees, and what the client gets.
func probeAdaptedResponses() {
	for name, handler := range adaptedHandlers {
		inner := fasthttpadaptor.NewFastHTTPHandler(handler)
		report("adaptor/alone/"+name, peerOf(&fasthttp.Server{Handler: inner}).ask(wireGet))
		report("adaptor/head/"+name, peerOf(&fasthttp.Server{Handler: inner}).ask("HEAD / HTTP/1.1\r\nHost: a\r\n\r\n"))
		report("adaptor/wrapped/"+name, peerOf(&fasthttp.Server{Handler: func(ctx *fasthttp.RequestCtx) {
			ctx.SetUserValue("user", "u")
			ctx.SetStatusCode(201)
			ctx.Success("outer/type", []byte("outer"))
			ctx.Response.Header.Set("X-Outer", "outer")
			ctx.Response.Header.Set("Set-Cookie", "a=1")
			inner(ctx)
			ctx.Response.Header.Set("X-Seen", fmt.Sprint(ctx.IsBodyStream(), len(ctx.Response.Body())))
		}}).ask(wireGet))
	}
	hinting := peerOf(&fasthttp.Server{Handler: fasthttpadaptor.NewFastHTTPHandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Link", "</a>")
		w.WriteHeader(http.StatusEarlyHints)
		w.WriteHeader(http.StatusCreated)
	})})
	report("adaptor/interim", hinting.ask(wireGet))
	for name, before := range map[string]func(http.ResponseWriter){
		"at-once": func(http.ResponseWriter) {},
		"written": func(w http.ResponseWriter) { w.WriteHeader(http.StatusSwitchingProtocols) },
		"body":    func(w http.ResponseWriter) { fmt.Fprint(w, "early") },
	} {
		returned := make(chan struct{})
		inner := fasthttpadaptor.NewFastHTTPHandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			before(w)
			conn, buffered, err := http.NewResponseController(w).Hijack()
			check(err)
			go func() {
				defer conn.Close()
				<-returned
				line, _ := buffered.ReadString('\n')
				_, _ = io.WriteString(conn, line)
			}()
		})
		p := peerOf(&fasthttp.Server{NoDefaultDate: true, Handler: func(ctx *fasthttp.RequestCtx) {
			inner(ctx)
			close(returned)
		}})
		must(io.WriteString(p, wireGet))
		<-returned
		time.Sleep(short) // fasthttp's server would take what comes sooner
		must(io.WriteString(p, "echo\n"))
		report("adaptor/hijack/"+name, p.rest())
	}
}
