package nethttp_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"runtime"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/tinehttp/tine"
	"github.com/tinehttp/tine/internal/poison"
	"github.com/tinehttp/tine/internal/race"
	"github.com/tinehttp/tine/nethttp"
)

// serveInside serves server through net/http.
func serveInside(t *testing.T, server *tine.Server) string {
	server.Logger = log.New(t.Output(), "", 0)
	return serveNetHTTP(t, nethttp.ServerToHTTP(server))
}

func TestToHTTPAppliesTheLimitsOnSize(t *testing.T) {
	t.Parallel()
	addr := serveInside(t, &tine.Server{Handler: describe, MaxHeaderBytes: 200, MaxHeaderFields: 4, MaxRequestBodySize: 2})
	dial(t, addr).send(request("GET /", "X-A: "+strings.Repeat("a", 200))).expect(431)
	dial(t, addr).send(request("GET /", "A: 1", "B: 1", "C: 1", "D: 1")).expect(431)
	dial(t, addr).send(request("POST /", chunked) + "3\r\nabc\r\n0\r\n\r\n").expect(413)
	dial(t, addr).send(request("POST /", chunked) + "2\r\nab\r\n0\r\n\r\n").expect(200)
	dial(t, addr).send(request("POST /", chunked) + "0\r\nX-T: " + strings.Repeat("t", 200) + "\r\n\r\n").expect(431)
}

func TestToHTTPKeepsAValueOfMiddlewareOnItsLine(t *testing.T) {
	for value, want := range map[string]string{"1\r\nX-B: 2": `["1  X-B: 2"]`, "1\x002": "control character"} {
		r := httptest.NewRequest(http.MethodGet, "/", nil)
		r.Header.Set("X-A", value)
		w := httptest.NewRecorder()
		nethttp.ToHTTP(describe).ServeHTTP(w, r)
		if !strings.Contains(w.Body.String(), want) {
			t.Errorf("%q gave %q", value, w.Body)
		}
	}
}

func TestToHTTPMergesTheFieldsOfMiddleware(t *testing.T) {
	w := httptest.NewRecorder()
	for _, name := range []string{"Set-Cookie", "X-A", "X-B"} {
		w.Header().Set(name, "outer")
	}
	nethttp.ToHTTP(func(ctx *tine.RequestCtx) {
		ctx.Response.Header.Add("Set-Cookie", "a=1")
		ctx.Response.Header.Add("X-A", "1")
		ctx.Response.Header.Add("X-A", "2\x00")
	}).ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/", nil))
	equal(t, fmt.Sprintf("%q", []any{w.Header()["Set-Cookie"], w.Header()["X-A"], w.Header()["X-B"]}), `[["outer" "a=1"] ["1" "2 "] ["outer"]]`)
}

func TestToHTTPEndsAStalledBody(t *testing.T) {
	t.Parallel()
	addr := serveInside(t, &tine.Server{Handler: describe, StallTimeout: 50 * time.Millisecond})
	equal(t, dial(t, addr).send(request("POST /", "Content-Length: 2")+"a").expect(408).Close, true)
}

func TestToHTTPLeavesTheOuterReadTimeoutInForce(t *testing.T) {
	t.Parallel()
	server := httptest.NewUnstartedServer(nethttp.ServerToHTTP(&tine.Server{Handler: describe, StallTimeout: time.Hour}))
	server.Config.ReadTimeout = time.Second
	server.Start()
	defer server.Close()
	dial(t, server.Listener.Addr().String()).send(request("POST /", "Content-Length: 2") + "a").expect(408)
}

// flood writes until that fails, and reports why.
func flood(failed chan<- error) tine.RequestHandler {
	return func(ctx *tine.RequestCtx) {
		var err error
		for piece := make([]byte, 256<<10); err == nil; err = ctx.Flush() {
			ctx.Write(piece)
		}
		<-ctx.Context().Done()
		failed <- err
	}
}

func TestToHTTPEndsAStalledResponse(t *testing.T) {
	t.Parallel()
	failed := make(chan error, 1)
	byDeadline := func(ctx *tine.RequestCtx) {
		time.AfterFunc(50*time.Millisecond, func() { _ = ctx.SetWriteDeadline(time.Now()) }) // it ends the flood
		flood(failed)(ctx)
	}
	for _, server := range []*tine.Server{{Handler: flood(failed), StallTimeout: 50 * time.Millisecond}, {Handler: byDeadline}} {
		dial(t, serveInside(t, server)).send(request("GET /"))
		if err := await(t, failed); !errors.Is(err, os.ErrDeadlineExceeded) {
			t.Errorf("the write failed with %v", err)
		}
	}
}

func TestToHTTPEvictsAStalledUpload(t *testing.T) {
	t.Parallel()
	const size = 1 << 20
	addr := serveInside(t, &tine.Server{Handler: func(*tine.RequestCtx) {}, MaxBufferedBytes: size * 3 / 2})
	upload := request("POST /", fmt.Sprint("Content-Length: ", size)) + strings.Repeat("a", size-1)
	stalled := dial(t, addr).send(upload)
	refused := make(chan string, 1)
	go func() {
		line, _ := stalled.r.ReadString('\n') // a failure shows in the line
		refused <- line
	}()
	for start := time.Now(); len(refused) == 0 && time.Since(start) < waitLimit; time.Sleep(50 * time.Millisecond) {
		prompt := dial(t, addr)
		_, _ = io.WriteString(prompt, upload+"a") // it may be refused until the other counts as slow
		_, _ = prompt.r.ReadByte()
		prompt.Close()
	}
	equal(t, await(t, refused), "HTTP/1.1 503 Service Unavailable\r\n")
}

func TestToHTTPShutdownWaitsForARequestAndThenAbortsIt(t *testing.T) {
	entered := make(chan struct{})
	server := func(handler tine.RequestHandler) (*tine.Server, *client) {
		s := &tine.Server{Handler: func(ctx *tine.RequestCtx) {
			entered <- struct{}{}
			handler(ctx)
		}}
		c := dial(t, serveInside(t, s)).send(request("GET /"))
		await(t, entered)
		return s, c
	}

	returned := false
	s, c := server(func(ctx *tine.RequestCtx) {
		<-ctx.Draining()
		time.Sleep(20 * time.Millisecond)
		returned = true
	})
	equal(t, s.Shutdown(t.Context()), nil)
	equal(t, returned, true)
	equal(t, c.expect(200).Close, true)

	s, c = server(func(ctx *tine.RequestCtx) { <-ctx.Context().Done() })
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	equal(t, s.Shutdown(ended), context.Canceled)
	equal(t, string(must(io.ReadAll(c.r))), "")
}

func TestToHTTPCountsEachRequestAsAConnection(t *testing.T) {
	var states []tine.ConnState
	handler := nethttp.ServerToHTTP(&tine.Server{
		ConnState: func(_ net.Conn, state tine.ConnState) { states = append(states, state) },
		Handler:   func(ctx *tine.RequestCtx) { fmt.Fprint(ctx, ctx.ConnID(), ctx.ConnRequestNum()) },
	})
	for _, want := range []string{"1 1", "2 1"} {
		w := httptest.NewRecorder()
		handler.ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/", nil))
		equal(t, w.Body.String(), want)
	}
	equal(t, fmt.Sprint(states), "[new active closed new active closed]")
}

func TestToHTTPAnswersForAHandlerThatCannot(t *testing.T) {
	for _, handler := range []tine.RequestHandler{
		func(*tine.RequestCtx) { runtime.Goexit() },
		func(ctx *tine.RequestCtx) {
			ctx.Response.Header.SetContentLength(1)
			ctx.WriteString("ab")
			_ = ctx.Flush()
		},
	} {
		equal(t, dial(t, serveInside(t, &tine.Server{Handler: handler})).send(request("GET /")).expect(500).text(), "internal server error\n")
	}
}

func TestToHTTPCutsAStreamThatFails(t *testing.T) {
	c := dial(t, serveInside(t, &tine.Server{Handler: func(ctx *tine.RequestCtx) {
		ctx.SetBodyStream(io.MultiReader(strings.NewReader("a"), iotest.ErrReader(io.ErrClosedPipe)), -1)
	}})).send(request("GET /"))
	body, err := io.ReadAll(c.expect(200).Body)
	equal(t, string(body), "a")
	equal(t, err, io.ErrUnexpectedEOF)
}

func TestToHTTPSendsTheHeadOfASilentStreamAfterAskingForTheBody(t *testing.T) {
	body, producer := io.Pipe()
	defer producer.Close()
	c := dial(t, serveInside(t, &tine.Server{StreamRequestBody: true, Handler: func(ctx *tine.RequestCtx) { ctx.SetBodyStream(body, -1) }}))
	c.send(request("PUT /", "Expect: 100-continue", "Content-Length: 1")).expect(100)
	c.expect(200)
}

func TestToHTTPKeepsATimedOutHandlerFromTheNextRequest(t *testing.T) {
	late := make(chan *tine.RequestCtx, 1)
	addr := serveInside(t, &tine.Server{Handler: func(ctx *tine.RequestCtx) {
		if string(ctx.Path()) == "/slow" {
			ctx.TimeoutError("too slow")
			late <- ctx
		}
	}})
	equal(t, dial(t, addr).send(request("GET /slow")).expect(503).Close, true)
	ctx := await(t, late)
	ctx.WriteString("late")
	equal(t, ctx.Flush(), tine.ErrRequestEnded)
	equal(t, dial(t, addr).send(request("GET /")).expect(200).text(), "")
}

func TestToHTTPOpensATunnel(t *testing.T) {
	c := dial(t, serveInside(t, &tine.Server{Handler: func(ctx *tine.RequestCtx) {
		ctx.Hijack(func(conn net.Conn) { _, _ = io.Copy(conn, conn) })
	}})).send(request("CONNECT test:443") + "early")
	equal(t, c.expect(200).TransferEncoding == nil, true)
	expectText(t, c.r, "early")
}

func TestToHTTPEndsAResponseBeforeAHijack(t *testing.T) {
	addr := serveInside(t, &tine.Server{Handler: func(ctx *tine.RequestCtx) {
		ctx.SetBodyStream(strings.NewReader("abc"), ctx.QueryArgs().GetUintOrZero("n")-1)
		if ctx.QueryArgs().Has("trailer") {
			_ = ctx.Response.Header.SetTrailer("X-T") // the name is valid
			ctx.Response.Header.Set("X-T", "1")
		}
		ctx.Hijack(func(conn net.Conn) { _, _ = io.WriteString(conn, "after") })
	}})
	for query, trailer := range map[string]string{"n=4": "", "n=0": "", "trailer": "1"} {
		c := dial(t, addr).send(request("GET /?" + query))
		response := c.expect(200)
		equal(t, response.text(), "abc")
		equal(t, response.Trailer.Get("X-T"), trailer)
		equal(t, string(must(io.ReadAll(c.r))), "after")
	}
	for head, want := range map[string]string{request("HEAD /"): "after", "GET / HTTP/1.0\r\n\r\n": "abcafter"} {
		_, rest, _ := strings.Cut(string(must(io.ReadAll(dial(t, addr).send(head)))), "\r\n\r\n")
		equal(t, rest, want)
	}
}

// net/http's HTTP/2 writer refuses even an empty write after a 204 or a 304.
func TestToHTTPWritesNothingForAResponseWithoutABody(t *testing.T) {
	for _, status := range []int{200, 204, 304} {
		w := strictWriter{httptest.NewRecorder()}
		nethttp.ToHTTP(func(ctx *tine.RequestCtx) { ctx.SetStatusCode(status) }).ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/", nil))
		equal(t, w.Code, status)
	}
}

type strictWriter struct{ *httptest.ResponseRecorder }

func (w strictWriter) Write(p []byte) (int, error) {
	if w.Code != http.StatusOK {
		return 0, http.ErrBodyNotAllowed
	}
	return w.ResponseRecorder.Write(p)
}

func TestToHTTPRefusesAHijackThatNetHTTPCannotGive(t *testing.T) {
	for _, major := range []int{1, 2} {
		r := httptest.NewRequest(http.MethodGet, "/", nil)
		r.ProtoMajor = major
		w := httptest.NewRecorder()
		nethttp.ToHTTP(func(ctx *tine.RequestCtx) {
			ctx.SetStatusCode(tine.StatusSwitchingProtocols)
			ctx.Hijack(func(net.Conn) { t.Error("the handler got a connection") })
		}).ServeHTTP(w, r)
		equal(t, w.Code, http.StatusNotImplemented)
	}
}

// A discardingWriter is a ResponseWriter that allocates nothing.
type discardingWriter http.Header

func (w discardingWriter) Header() http.Header       { return http.Header(w) }
func (discardingWriter) WriteHeader(int)             {}
func (discardingWriter) Write(p []byte) (int, error) { return len(p), nil }

func TestToHTTPAllocations(t *testing.T) {
	if race.Enabled || poison.Enabled {
		t.Skip("pools drop items under the race detector and in the check mode")
	}
	handler := nethttp.ToHTTP(func(ctx *tine.RequestCtx) {
		ctx.SetContentType("text/plain")
		ctx.WriteString("hello")
	})
	r := httptest.NewRequest(http.MethodGet, "/a", nil)
	w := discardingWriter{}
	// The stream, the text of the response's fields, and their slices.
	equal(t, testing.AllocsPerRun(2000, func() { handler.ServeHTTP(w, r) }), 3)
}
