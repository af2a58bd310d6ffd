package fasthttpadaptor_test

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/valyala/fasthttp"
	"github.com/valyala/fasthttp/fasthttpadaptor"
)

const wireGet = "GET / HTTP/1.1\r\nHost: h\r\n\r\n"

var adapt = fasthttpadaptor.NewFastHTTPHandlerFunc

// send serves s on loopback, and writes wire to a connection of it.
func send(t *testing.T, s *fasthttp.Server, wire string) net.Conn {
	t.Helper()
	ln, err := net.Listen("tcp4", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	s.Logger = log.New(io.Discard, "", 0)
	go func() { _ = s.Serve(ln) }() // the client sees a failure
	conn, err := net.Dial("tcp", ln.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		conn.Close()
		ln.Close()
	})
	_ = conn.SetDeadline(time.Now().Add(8 * time.Second))
	fmt.Fprint(conn, wire)
	return conn
}

type answer struct {
	status          int
	header, trailer http.Header
	body            string
	err             error
}

func receive(conn net.Conn) answer {
	resp, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		return answer{err: err}
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	return answer{resp.StatusCode, resp.Header, resp.Trailer, string(body), err}
}

func get(t *testing.T, handler fasthttp.RequestHandler) answer {
	t.Helper()
	return receive(send(t, &fasthttp.Server{Handler: handler}, wireGet))
}

func TestMiddlewareFindsTheWholeResponse(t *testing.T) {
	half := strings.Repeat("x", 100_000)
	for name, between := range map[string]func(http.ResponseWriter){
		"large":   func(http.ResponseWriter) {},
		"flushed": func(w http.ResponseWriter) { w.(http.Flusher).Flush() },
	} {
		inner := adapt(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Trailer", "X-Sum")
			fmt.Fprint(w, half)
			between(w)
			fmt.Fprint(w, half)
			w.Header().Set("X-Sum", "2")
		})
		a := get(t, func(ctx *fasthttp.RequestCtx) {
			inner(ctx)
			ctx.Response.Header.Set("X-Seen", fmt.Sprint(len(ctx.Response.Body())))
		})
		if a.err != nil || a.body != half+half || a.header.Get("X-Seen") != "200000" || a.trailer.Get("X-Sum") != "2" {
			t.Errorf("%s: %d bytes, %v, %v, %v", name, len(a.body), a.header, a.trailer, a.err)
		}
	}
}

func TestAdaptedMiddlewareLeavesWhatItDoesNotSet(t *testing.T) {
	middleware := adapt(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		w.Header().Set("X-Read", string(body))
	})
	a := receive(send(t, &fasthttp.Server{StreamRequestBody: true, Handler: func(ctx *fasthttp.RequestCtx) {
		ctx.SetStatusCode(201)
		ctx.WriteString("<b>")
		middleware(ctx)
		ctx.Write(ctx.PostBody())
	}}, "POST / HTTP/1.1\r\nHost: h\r\nContent-Length: 2\r\n\r\nab"))
	if a.status != 201 || a.body != "<b>ab" || a.header.Get("X-Read") != "ab" || a.header.Get("Content-Type") != "text/plain; charset=utf-8" {
		t.Errorf("got %+v", a)
	}
}

func TestAStreamedBodyOverTheLimitStaysAStream(t *testing.T) {
	echo := adapt(func(w http.ResponseWriter, r *http.Request) { _, _ = io.Copy(w, r.Body) })
	s := &fasthttp.Server{StreamRequestBody: true, MaxRequestBodySize: 1, Handler: echo}
	if a := receive(send(t, s, "POST / HTTP/1.1\r\nHost: h\r\nContent-Length: 2\r\n\r\nab")); a.body != "ab" {
		t.Errorf("got %+v", a)
	}
}

func TestAFlushedHandlerOutlivesItsRequest(t *testing.T) {
	reset, seen := make(chan struct{}), make(chan string)
	var ctx fasthttp.RequestCtx
	ctx.Request.SetBodyString("mine")
	adapt(func(w http.ResponseWriter, r *http.Request) {
		w.(http.Flusher).Flush()
		<-reset
		body, _ := io.ReadAll(r.Body)
		_, err := w.Write(body)
		seen <- fmt.Sprint(string(body), " ", err != nil, " ", http.NewResponseController(w).SetWriteDeadline(time.Time{}) != nil)
	})(&ctx)
	ctx.Response.Reset()
	ctx.Request.SetBodyString("next")
	close(reset)
	if got := <-seen; got != "mine true true" {
		t.Errorf("got %q", got)
	}
}

func TestAFlushReachesTheClientAtOnce(t *testing.T) {
	conn := send(t, &fasthttp.Server{Handler: adapt(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, "event\n")
		w.(http.Flusher).Flush()
		<-t.Context().Done()
	})}, wireGet)
	for r, line := bufio.NewReader(conn), ""; line != "event\n"; {
		var err error
		line, err = r.ReadString('\n')
		if err != nil {
			t.Fatal(err)
		}
	}
}

func TestAFailureIsNoWholeResponse(t *testing.T) {
	log.SetOutput(io.Discard)
	upstream := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", "9")
		fmt.Fprint(w, "half")
	}))
	defer upstream.Close()
	address, _ := url.Parse(upstream.URL)
	for name, h := range map[string]http.HandlerFunc{
		"abort":         func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "half"); panic(http.ErrAbortHandler) },
		"after a flush": func(w http.ResponseWriter, _ *http.Request) { w.(http.Flusher).Flush(); panic("boom") },
		"proxy":         httputil.NewSingleHostReverseProxy(address).ServeHTTP,
	} {
		if a := get(t, adapt(h)); !errors.Is(a.err, io.ErrUnexpectedEOF) {
			t.Errorf("%s: got %+v", name, a)
		}
	}
	if a := get(t, adapt(func(http.ResponseWriter, *http.Request) { panic("boom") })); a.status != 500 {
		t.Errorf("a panic: got %+v", a)
	}
}

type closerFunc func() error

func (f closerFunc) Close() error { return f() }

func TestAHijackerKeepsTheConnectionAndTheValues(t *testing.T) {
	closed := make(chan struct{})
	var s fasthttp.Server
	inner := adapt(func(w http.ResponseWriter, r *http.Request) {
		_, isCtx := r.Context().(*fasthttp.RequestCtx)
		isFound := r.Context().Value(fasthttpadaptor.RequestCtxKey) == r.Context()
		w.WriteHeader(http.StatusSwitchingProtocols)
		conn, buffered, err := http.NewResponseController(w).Hijack()
		if err != nil {
			t.Error(err)
			return
		}
		defer conn.Close()
		limit, cancel := context.WithTimeout(t.Context(), 5*time.Second)
		defer cancel()
		err = s.ShutdownWithContext(limit) // which waits for the request, and not for a hijacker
		early, _ := buffered.ReadString('\n')
		fmt.Fprint(conn, early, isCtx, isFound, err, r.Context().Value(fasthttpadaptor.RequestCtxKey), r.Context().Value("k") != nil)
		select {
		case <-closed:
			t.Error("a value was closed while the handler had it")
		default:
		}
	})
	s.Handler = func(ctx *fasthttp.RequestCtx) {
		ctx.SetUserValue("k", closerFunc(func() error { close(closed); return nil }))
		inner(ctx)
	}
	got, err := io.ReadAll(send(t, &s, wireGet+"early\n"))
	if !bytes.HasPrefix(got, []byte("HTTP/1.1 101 ")) || !bytes.HasSuffix(got, []byte("\r\n\r\nearly\ntrue true <nil> <nil> true")) {
		t.Errorf("got %q, %v", got, err)
	}
	<-closed
}
