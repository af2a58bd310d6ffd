package nethttp_test

import (
	"context"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/tinehttp/tine"
	"github.com/tinehttp/tine/nethttp"
)

func describe(ctx *tine.RequestCtx) {
	head := &ctx.Request.Header
	fmt.Fprintf(ctx, "%s %s %s %q %q %q %v", ctx.Method(), ctx.Host(), ctx.RequestURI(), head.PeekAll("X-A"), ctx.PostBody(), head.PeekTrailer("X-T"), ctx.RemoteIP())
	ctx.Response.Header.Add("Set-Cookie", "a=1")
	ctx.Response.Header.Add("Set-Cookie", "b=2")
}

func TestTineHandlersBehaveAsOnTine(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name, request string
		handler       tine.RequestHandler
	}{
		{"nothing", request("GET /"), func(*tine.RequestCtx) {}},
		{"GET", request("GET /a%2Fb?c", "X-A: 1", "X-A: 2"), describe},
		{"HEAD", request("HEAD /"), describe},
		{"body", request("POST /", "Content-Length: 3") + "abc", describe},
		{"request trailer", request("POST /", chunked, "Trailer: X-T") + inChunks + "X-T: 1\r\n\r\n", describe},
		{"too large", request("POST /", "Content-Length: 5000000", "Expect: 100-continue"), describe},
		{"304", request("GET /"), (*tine.RequestCtx).NotModified},
		{"close", request("GET /"), (*tine.RequestCtx).SetConnectionClose},
		{"panic", request("GET /"), func(*tine.RequestCtx) { panic("crash") }},
		{"cut", request("GET /"), func(ctx *tine.RequestCtx) { describe(ctx); _ = ctx.Flush(); panic("crash") }},
		{"stream", request("GET /"), func(ctx *tine.RequestCtx) { ctx.SetBodyStream(strings.NewReader(strings.Repeat("x", 1e5)), -1) }},
		{"no type", request("GET /"), func(ctx *tine.RequestCtx) { ctx.Response.Header.SetNoDefaultContentType(true); describe(ctx) }},
		{"hints", request("GET /"), func(ctx *tine.RequestCtx) { ctx.Response.Header.Set("Link", "</a>"); _ = ctx.EarlyHints() }},
		{"Upgrade offered", request("GET /"), func(ctx *tine.RequestCtx) {
			ctx.SetStatusCode(tine.StatusUpgradeRequired)
			ctx.Response.Header.Set("Connection", "Upgrade")
			ctx.Response.Header.Set("Upgrade", "websocket")
		}},
		{"abort", request("GET /"), (*tine.RequestCtx).Abort},
		{"trailers", request("GET /"), func(ctx *tine.RequestCtx) {
			_ = ctx.Response.Header.SetTrailer("X-A")
			_ = ctx.Flush()
			_ = ctx.Response.Header.AddTrailer("X-B")
			ctx.Response.Header.Set("X-A", "1")
			ctx.Response.Header.Set("X-B", "2")
		}},
	} {
		t.Run(c.name, func(t *testing.T) {
			server := func() *tine.Server {
				return &tine.Server{Logger: log.New(io.Discard, "", 0), Handler: func(ctx *tine.RequestCtx) {
					if string(ctx.Path()) != "/next" {
						c.handler(ctx)
					}
				}}
			}
			got := observe(t, func(t *testing.T, _ http.Handler) string { return serveNetHTTP(t, nethttp.ServerToHTTP(server())) }, c.request, nil)
			equal(t, got, observe(t, func(t *testing.T, _ http.Handler) string { return serveTine(t, server()) }, c.request, nil))
		})
	}
}

func TestToHTTPStreamsBothWays(t *testing.T) {
	expectDuplex(t, serveNetHTTP(t, nethttp.ServerToHTTP(nethttp.NewServer(http.HandlerFunc(echoAsItComes)))))
}

func TestToHTTPDoesNotWaitForAnUnwantedBody(t *testing.T) {
	addr := serveNetHTTP(t, nethttp.ServerToHTTP(&tine.Server{StreamRequestBody: true, Handler: (*tine.RequestCtx).NotFound}))
	resp := dial(t, addr).send(request("POST /", chunked)).expect(404)
	equal(t, resp.text(), "404 Page not found")
	equal(t, resp.Close, true)
}

func TestToHTTPAsksForTheBodyAndReportsItsFaults(t *testing.T) {
	t.Parallel()
	addr := serveNetHTTP(t, http.MaxBytesHandler(nethttp.ToHTTP(func(ctx *tine.RequestCtx) { ctx.Write(ctx.PostBody()) }), 3))
	c := dial(t, addr).send(request("PUT /", "Expect: 100-continue", "Content-Length: 1"))
	c.expect(100)
	equal(t, c.send("x").expect(200).text(), "x")
	c.send(request("PUT /", "Content-Length: 5") + "abcde").expect(413)
	dial(t, addr).send(request("PUT /", chunked) + "zz\r\n").expect(400)
}

func TestToHTTPCancelsTheContext(t *testing.T) {
	result := make(chan error, 1)
	c := dial(t, serveNetHTTP(t, nethttp.ToHTTP(func(ctx *tine.RequestCtx) {
		ctx.WriteString("first")
		_ = ctx.Flush()
		<-ctx.Context().Done()
		result <- ctx.Context().Err()
	}))).send(request("GET /"))
	expectText(t, c.expect(200).Body, "first")
	c.Close()
	equal(t, await(t, result), context.Canceled)
}

func TestToHTTPUpgrades(t *testing.T) {
	c := dial(t, serveNetHTTP(t, nethttp.ToHTTP(func(ctx *tine.RequestCtx) {
		ctx.SetStatusCode(tine.StatusSwitchingProtocols)
		ctx.Response.Header.Set("Upgrade", "echo")
		ctx.HijackAwaited(func(conn net.Conn) {
			select {
			case <-ctx.Draining():
			default:
				_, _ = io.Copy(conn, conn)
			}
		})
	}))).send(request("GET /") + "early")
	equal(t, c.expect(101).Header.Get("Upgrade"), "echo")
	expectText(t, c.send("late").r, "earlylate")
}

func TestToHTTPUnderHTTP2AndTLS(t *testing.T) {
	inner := &tine.Server{Handler: func(ctx *tine.RequestCtx) {
		fmt.Fprintf(ctx, "%s %v %s %s", ctx.URI().FullURI(), ctx.LocalAddr(), nethttp.Request(ctx).Proto, ctx.PostBody())
	}}
	server := httptest.NewUnstartedServer(http.StripPrefix("/v1", nethttp.ServerToHTTP(inner)))
	server.EnableHTTP2 = true
	server.StartTLS()
	defer server.Close()
	post := func() reply {
		return reply{must(server.Client().Post(server.URL+"/v1/a", "", io.MultiReader(strings.NewReader("abc"))))} //nolint:bodyclose // it is read to its end
	}
	equal(t, post().text(), fmt.Sprint(server.URL, "/a ", server.Listener.Addr(), " HTTP/2.0 abc"))
	equal(t, inner.Shutdown(t.Context()), nil)
	equal(t, post().text(), "Service Unavailable\n")
}

func TestToHTTPKeepsARewrittenTargetOnItsLine(t *testing.T) {
	r := httptest.NewRequest(http.MethodGet, "/", nil)
	w := httptest.NewRecorder()
	r.URL.RawQuery = "a HTTP/1.1\r\nX-A: forged\r\nX-B:"
	nethttp.ToHTTP(describe).ServeHTTP(w, r)
	equal(t, w.Code, http.StatusBadRequest)
}

func TestToHTTPPassesOnTheAnswerToAnEndedContext(t *testing.T) {
	inner := nethttp.ToHTTP(func(ctx *tine.RequestCtx) {
		<-ctx.Context().Done()
		ctx.Error("too slow", tine.StatusGatewayTimeout)
	})
	c := dial(t, serveNetHTTP(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		limit, cancel := context.WithTimeout(r.Context(), must(time.ParseDuration(r.URL.RawQuery)))
		defer cancel()
		inner.ServeHTTP(w, r.WithContext(limit))
	})))
	for _, limit := range []string{"10ms", "0s"} {
		equal(t, c.send(request("GET /?"+limit)).expect(504).text(), "too slow")
	}
}

func TestToHTTPKeepsTheRequestAndHalfClosesAfterAHijack(t *testing.T) {
	c := dial(t, serveNetHTTP(t, nethttp.ToHTTP(func(ctx *tine.RequestCtx) {
		ctx.SetStatusCode(tine.StatusSwitchingProtocols)
		_ = ctx.Context() // its watch puts a wrapper around the connection
		ctx.Hijack(func(conn net.Conn) {
			fmt.Fprint(conn, nethttp.Request(ctx) != nil)
			text, _ := io.ReadAll(conn)
			fmt.Fprintf(conn, "got %s", text)
		})
	}))).send(request("GET /"))
	c.expect(101)
	expectText(t, c.r, "true")
	_ = c.send("all").CloseWrite()
	equal(t, string(must(io.ReadAll(c.r))), "got all")
}

func TestToHTTPTakesNoPartOfABodyForTheWhole(t *testing.T) {
	inner := nethttp.ToHTTP(describe)
	addr := serveNetHTTP(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r.ContentLength--
		inner.ServeHTTP(w, r)
	}))
	text := dial(t, addr).send(request("POST /", "Content-Length: 3") + "abc").expect(500).text()
	equal(t, strings.Contains(text, "ContentLength"), true)
}

func TestToHTTPPassesOnABodyThatMiddlewareHasReplaced(t *testing.T) {
	inner := nethttp.ToHTTP(func(ctx *tine.RequestCtx) {
		fmt.Fprintf(ctx, "%d %s", ctx.Request.Header.ContentLength(), ctx.PostBody())
	})
	c := dial(t, serveNetHTTP(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		must(io.ReadAll(r.Body))
		r.Body = io.NopCloser(strings.NewReader(r.URL.RawQuery)) // as middleware that decompresses leaves it
		if r.URL.Path == "/limited" {
			r.Body = http.MaxBytesReader(w, r.Body, 99)
		}
		inner.ServeHTTP(w, r)
	})))
	for target, want := range map[string]string{"/?longer": "6 longer", "/?a": "1 a", "/limited?longer": "6 longer"} {
		equal(t, c.send(request("POST "+target, "Content-Length: 3")+"abc").expect(200).text(), want)
	}
	equal(t, c.send(request("POST /?added")).expect(200).text(), "-1 added")
	equal(t, c.send(request("GET /limited")).expect(200).text(), "0 ")
}

func TestToHTTPSendsAFlushedWholeBodyBeforeTheHandlerReturns(t *testing.T) {
	received := make(chan struct{})
	defer close(received)
	c := dial(t, serveNetHTTP(t, nethttp.ToHTTP(func(ctx *tine.RequestCtx) {
		ctx.Response.Header.SetContentLength(2)
		ctx.WriteString("ok")
		_ = ctx.Flush()
		<-received
	})))
	equal(t, c.send(request("GET /")).expect(200).text(), "ok")
}

func TestToHTTPSendsNoHintsUnderHTTP10(t *testing.T) {
	dial(t, serveNetHTTP(t, nethttp.ToHTTP(func(ctx *tine.RequestCtx) {
		ctx.Response.Header.Set("Link", "</a>")
		_ = ctx.EarlyHints()
	}))).send("GET / HTTP/1.0\r\n\r\n").expect(200)
}
