package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/valyala/fasthttp"
)

type (
	server     = fasthttp.Server
	requestCtx = fasthttp.RequestCtx
)

const (
	// short is a timeout that a probe waits out, and long is a pause that outlasts it.
	short = 150 * time.Millisecond
	long  = 3 * short
)

func sayOK(ctx *requestCtx) { ctx.SetBodyString("ok") }

func sayBody(ctx *requestCtx) { ctx.SetBody(ctx.PostBody()) }

func probeServerFields() {
	probeLateFields()
	probeDeadlines()
	probeLengths()
	probeHooks()
	probeHijacking()
	probeStreamClosing()
}

// probeLateFields sets a field in the first handler, as middleware does that only has the app.
func probeLateFields() {
	const second = wirePost + "x-oNE: 1\r\nContent-Type: application/x-www-form-urlencoded\r\nContent-Length: 3\r\n\r\na=b"
	isNormal := func(name []byte) bool { return string(name) == "X-One" }
	for name, set := range map[string]func(*server){
		"Handler":               func(s *server) { s.Handler = sayOK },
		"Name":                  func(s *server) { s.Name = "late" },
		"NoDefaultServerHeader": func(s *server) { s.NoDefaultServerHeader = true },
		"NoDefaultDate":         func(s *server) { s.NoDefaultDate = true },
		"NoDefaultContentType":  func(s *server) { s.NoDefaultContentType = true },
		"DisableKeepalive":      func(s *server) { s.DisableKeepalive = true },
		"MaxRequestsPerConn":    func(s *server) { s.MaxRequestsPerConn = 1 },
		"MaxRequestBodySize":    func(s *server) { s.MaxRequestBodySize = 2 },
		"StreamRequestBody":     func(s *server) { s.StreamRequestBody = true },
		"GetOnly":               func(s *server) { s.GetOnly = true },
		"Normalizing":           func(s *server) { s.DisableHeaderNamesNormalizing = true },
		"FormValueFunc":         func(s *server) { s.FormValueFunc = func(*requestCtx, string) []byte { return []byte("own") } },
	} {
		s := new(server)
		s.Handler = func(ctx *requestCtx) {
			if ctx.IsGet() {
				set(s)
				return
			}
			fmt.Fprintf(ctx, "%t %t %s", ctx.Request.IsBodyStream(), slices.ContainsFunc(ctx.Request.Header.PeekKeys(), isNormal), ctx.FormValue("a"))
		}
		address := start(s)
		first := dial(address).ask(wireGet)
		report("late/"+name, first, dial(address).ask(second))
	}
}

// slowly writes text in two halves.
func slowly(text string) fasthttp.StreamWriter {
	return func(w *bufio.Writer) {
		fmt.Fprint(w, text[:len(text)/2])
		_ = w.Flush() // the client sees what fails
		time.Sleep(long)
		fmt.Fprint(w, text[len(text)/2:])
	}
}

func probeDeadlines() {
	const upload = wirePost + "Content-Length: 2\r\n\r\na"
	own := func(c fasthttp.RequestConfig) func(*fasthttp.RequestHeader) fasthttp.RequestConfig {
		return func(*fasthttp.RequestHeader) fasthttp.RequestConfig { return c }
	}
	streaming := func(before func(*requestCtx)) fasthttp.RequestHandler {
		return func(ctx *requestCtx) {
			before(ctx)
			ctx.SetBodyStreamWriter(slowly("ab"))
		}
	}
	paused := func(s *server, first, rest string) func() string {
		return func() string {
			p := peerOf(s)
			must(io.WriteString(p, first))
			time.Sleep(long)
			return p.ask(rest)
		}
	}
	twice := func(s *server) func() string {
		return func() string {
			p := peerOf(s)
			p.ask(wireGet)
			time.Sleep(long)
			return p.ask(wireGet)
		}
	}
	once := func(s *server) func() string { return func() string { return peerOf(s).ask(wireGet) } }
	lateWrite := &server{}
	lateWrite.Handler = streaming(func(*requestCtx) { lateWrite.WriteTimeout = short })
	together("deadline/", map[string]func() string{
		"idle":            twice(&server{Handler: sayOK, IdleTimeout: short}),
		"idle-from-read":  twice(&server{Handler: sayOK, ReadTimeout: short}),
		"idle-over-read":  twice(&server{Handler: sayOK, ReadTimeout: short, IdleTimeout: time.Minute}),
		"idle-before-any": paused(&server{Handler: sayOK, IdleTimeout: short}, "", wireGet),
		"head":            paused(&server{Handler: sayOK, ReadTimeout: short}, wirePost, ""),
		"body":            paused(&server{Handler: sayBody, ReadTimeout: short}, upload, ""),
		"own-body":        paused(&server{Handler: sayBody, ReadTimeout: short, HeaderReceived: own(fasthttp.RequestConfig{ReadTimeout: time.Minute})}, upload, "b"),
		"slow-handler":    once(&server{ReadTimeout: short, WriteTimeout: short, Handler: func(*requestCtx) { time.Sleep(long) }}),
		"stream":          once(&server{WriteTimeout: short, Handler: streaming(sayOK)}),
		"stream-not-read": once(&server{ReadTimeout: short, Handler: streaming(sayOK)}),
		"own-stream":      once(&server{WriteTimeout: short, Handler: streaming(sayOK), HeaderReceived: own(fasthttp.RequestConfig{WriteTimeout: time.Minute})}),
		"late-write":      once(lateWrite),
		"ctx-lifts":       once(&server{WriteTimeout: short, Handler: streaming(func(ctx *requestCtx) { check(ctx.SetWriteDeadline(time.Time{})) })}),
		"ctx-sets":        once(&server{Handler: streaming(func(ctx *requestCtx) { check(ctx.SetWriteDeadline(time.Now().Add(short))) })}),
		"conn-sets":       once(&server{Handler: streaming(func(ctx *requestCtx) { check(ctx.Conn().SetWriteDeadline(time.Now().Add(short))) })}),
		"conn-extends": once(&server{WriteTimeout: short, Handler: func(ctx *requestCtx) { // as event streams do
			conn := ctx.Conn()
			ctx.SetBodyStreamWriter(func(w *bufio.Writer) {
				for range 9 {
					time.Sleep(short / 3)
					check(conn.SetWriteDeadline(time.Now().Add(time.Minute)))
					fmt.Fprint(w, "a")
					_ = w.Flush() // the client sees what fails
				}
			})
		}}),
		"conn-extends-upload": paused(&server{ReadTimeout: short, StreamRequestBody: true, Handler: func(ctx *requestCtx) {
			check(ctx.Conn().SetReadDeadline(time.Now().Add(time.Minute)))
			sayBody(ctx)
		}}, wirePost+"Transfer-Encoding: chunked\r\n\r\n1\r\na\r\n", "0\r\n\r\n"),
		"hijacked": func() string {
			p := peerOf(&server{ReadTimeout: short, WriteTimeout: short, IdleTimeout: short, Handler: func(ctx *requestCtx) {
				ctx.HijackSetNoResponse(true)
				ctx.Hijack(func(c net.Conn) { _, _ = io.CopyN(c, c, 1) })
			}})
			must(io.WriteString(p, wireGet))
			time.Sleep(long)
			must(io.WriteString(p, "x"))
			return p.rest()
		},
	})
}

// together runs probes that mostly sleep.
func together(prefix string, probes map[string]func() string) {
	results := make(chan [2]string)
	for name, probe := range probes {
		go func() { results <- [2]string{name, probe()} }()
	}
	for range probes {
		result := <-results
		report(prefix+result[0], result[1])
	}
}

func probeLengths() {
	stream := func(text string, size int) fasthttp.RequestHandler {
		return func(ctx *requestCtx) { ctx.SetBodyStream(struct{ io.Reader }{strings.NewReader(text)}, size) }
	}
	for name, handler := range map[string]fasthttp.RequestHandler{
		"empty":        func(*requestCtx) {},
		"body":         sayOK,
		"declared":     func(ctx *requestCtx) { ctx.Response.Header.SetContentLength(9) },
		"wrong":        func(ctx *requestCtx) { sayOK(ctx); ctx.Response.Header.SetContentLength(9) },
		"unknown":      func(ctx *requestCtx) { sayOK(ctx); ctx.Response.Header.SetContentLength(-1) },
		"not-modified": func(ctx *requestCtx) { ctx.Response.Header.SetContentLength(9); ctx.SetStatusCode(304) },
		"no-content":   func(ctx *requestCtx) { sayOK(ctx); ctx.SetStatusCode(204) },
		"stream":       stream("abc", 3),
		"stream-empty": stream("", 0),
		"stream-short": stream("abc", 5),
		"stream-long":  stream("abc", 2),
		"chunks":       stream("abc", -1),
		"identity":     stream("abc", -2),
		"limited":      func(ctx *requestCtx) { ctx.SetBodyStream(io.LimitReader(strings.NewReader("abc"), 2), -1) },
		"writer-sized": func(ctx *requestCtx) {
			ctx.SetBodyStreamWriter(func(w *bufio.Writer) { fmt.Fprint(w, "abc") })
			ctx.Response.Header.SetContentLength(3)
		},
		"writer-fed": func(ctx *requestCtx) {
			rows := make(chan string)
			ctx.SetBodyStreamWriter(func(w *bufio.Writer) {
				for row := range rows {
					fmt.Fprint(w, row)
					_ = w.Flush() // the client sees what fails
				}
			})
			rows <- "a"
			rows <- "b"
			rows <- "c"
			close(rows)
			ctx.Response.Header.Set("X-After", "1")
		},
	} {
		address := start(&server{Handler: handler})
		together("length/"+name, map[string]func() string{
			"/get":  func() string { return dial(address).ask(wireGet) },
			"/head": func() string { return dial(address).ask("HEAD / HTTP/1.1\r\nHost: a\r\n\r\n") },
			"/1.0":  func() string { return dial(address).ask("GET / HTTP/1.0\r\nConnection: keep-alive\r\n\r\n") },
		})
	}
	for name, wire := range map[string]string{
		"get":     wireGet,
		"post":    wirePost + "\r\n",
		"delete":  "DELETE / HTTP/1.1\r\nHost: a\r\n\r\n",
		"options": "OPTIONS / HTTP/1.1\r\nHost: a\r\n\r\n",
		"zero":    wirePost + "Content-Length: 0\r\n\r\n",
		"sized":   wirePost + "Content-Length: 2\r\n\r\nab",
		"chunked": wirePost + "Transfer-Encoding: chunked\r\n\r\n2\r\nab\r\n0\r\n\r\n",
		"large":   wirePost + "Content-Length: 20000\r\n\r\n" + strings.Repeat("x", 20000),
	} {
		for _, streams := range []bool{false, true} {
			report(fmt.Sprint("length/request/", name, "/", streams), peerOf(&server{StreamRequestBody: streams, MaxRequestBodySize: 10000, Handler: func(ctx *requestCtx) {
				h := &ctx.Request.Header
				fmt.Fprintf(ctx, "%t %d %q %q", ctx.Request.IsBodyStream(), h.ContentLength(), h.Peek("Content-Length"), h.Peek("Transfer-Encoding"))
				fmt.Fprint(ctx, " ", len(ctx.PostBody()), h.ContentLength())
			}}).ask(wire))
		}
	}
}

func probeHooks() {
	const chunked = wirePost + "Transfer-Encoding: chunked\r\n\r\n"
	for name, wire := range map[string]string{
		"method":     "G(T / HTTP/1.1\r\n\r\n",
		"no-method":  " / HTTP/1.1\r\n\r\n",
		"no-host":    "GET / HTTP/1.1\r\n\r\n",
		"length":     wirePost + "Content-Length: x\r\n\r\n",
		"large-body": wirePost + "Content-Length: 99\r\n\r\n",
		"large-head": wirePost + "X: " + strings.Repeat("x", 300) + "\r\n\r\n",
		"chunk":      chunked + "1\r\nabc\r\n",
	} {
		report("hook/error/"+name, peerOf(&server{Handler: sayOK, ReadBufferSize: 200, MaxRequestBodySize: 9, ErrorHandler: func(ctx *requestCtx, err error) {
			ctx.SetStatusCode(418)
			fmt.Fprintf(ctx, "%s %s %t", ctx.Method(), ctx.Host(), errors.Is(err, fasthttp.ErrBodyTooLarge))
		}}).ask(wire))
	}
	const expecting = wirePost + "Expect: 100-continue\r\nContent-Length: 1\r\n\r\n"
	report("hook/continue", peerOf(&server{Handler: sayOK, ContinueHandler: func(*fasthttp.RequestHeader) bool { return false }}).ask(expecting))
	report("hook/expect", peerOf(&server{Handler: sayOK, ExpectHandler: func(*requestCtx) int { return 401 }}).ask(expecting))
	report("hook/expect-other", peerOf(&server{Handler: sayOK}).ask(wirePost+"Expect: more\r\n\r\n"))
	report("hook/request-closes", peerOf(&server{Handler: func(ctx *requestCtx) { ctx.Request.SetConnectionClose() }}).ask(wireGet))
	report("hook/timeout", peerOf(&server{Name: "n", NoDefaultContentType: true, Handler: func(ctx *requestCtx) { ctx.TimeoutError("late") }}).ask(wireGet))
	report("hook/server-name", peerOf(&server{Name: "n", Handler: func(ctx *requestCtx) { ctx.SetBody(ctx.Response.Header.Server()) }}).ask(wireGet))
	report("hook/named-without-default", peerOf(&server{Name: "n", NoDefaultServerHeader: true, Handler: sayOK}).ask(wireGet))
	report("hook/own-date", peerOf(&server{NoDefaultDate: true, Handler: func(ctx *requestCtx) { ctx.Response.Header.Set("Date", "d") }}).ask(wireGet))
	for name, wire := range map[string]string{"two": wireGet + wireGet, "bad": "bad\r\n\r\n", "none": ""} {
		var states []string
		closed := make(chan struct{})
		exchange(start(&server{Handler: sayOK, ConnState: func(_ net.Conn, state fasthttp.ConnState) {
			states = append(states, state.String())
			if state == fasthttp.StateClosed {
				close(closed)
			}
		}}), wire)
		<-closed
		report("hook/states/"+name, states)
	}
	unread := peerOf(&server{StreamRequestBody: true, Handler: sayOK})
	report("hook/unread-body", unread.ask(wirePost+"Content-Length: 2\r\n\r\nab"), unread.ask(wireGet))
}

func probeHijacking() {
	for name, wire := range map[string]string{
		"plain":   wireGet,
		"connect": "CONNECT a:1 HTTP/1.1\r\nHost: a:1\r\n\r\n",
	} {
		p := peerOf(&server{NoDefaultDate: true, DisableKeepalive: true, Handler: func(ctx *requestCtx) {
			ctx.SetUserValue("user", "u")
			ctx.Hijack(func(c net.Conn) {
				_, unwraps := c.(interface{ UnsafeConn() net.Conn })
				fmt.Fprint(c, unwraps, ctx.UserValue("user"))
				_, _ = io.CopyN(c, c, 4)
			})
		}})
		must(io.WriteString(p, wire+"echo"))
		report("hijack/"+name, p.rest())
	}
}

// A tellingStream tells how it is closed. It ends in err.
type tellingStream struct {
	err   error
	calls chan string
}

func (s tellingStream) Read([]byte) (int, error) { return 0, s.err }

func (s tellingStream) Close() error {
	s.calls <- "Close"
	return nil
}

func (s tellingStream) CloseWithError(cause error) error {
	s.calls <- fmt.Sprint("CloseWithError ", cause)
	return nil
}

func probeStreamClosing() {
	for _, err := range []error{io.EOF, io.ErrNoProgress} {
		calls := make(chan string, 8)
		peerOf(&server{Handler: func(ctx *requestCtx) { ctx.SetBodyStream(tellingStream{err, calls}, -1) }}).ask(wireGet)
		time.Sleep(short) // for calls that must not come
		var seen []string
		for len(calls) > 0 {
			seen = append(seen, <-calls)
		}
		report(fmt.Sprint("stream/closing/", err), seen)
	}
}
