package tine_test

import (
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tinehttp/tine"
	"github.com/tinehttp/tine/compress"
	st "github.com/tinehttp/tine/internal/servertest"
	"github.com/tinehttp/tine/message"
	"github.com/tinehttp/tine/static"
)

func TestConnIsANetConn(t *testing.T) {
	const size = 8 << 20
	st.EachDriver(t, func(t *testing.T, d st.Driver) {
		results := make(chan error, 1)
		kept := make(chan net.Conn, 1)
		s := st.ServeFunc(t, d, func(ctx *tine.RequestCtx) {
			conn := ctx.Conn()
			switch string(ctx.Path()) {
			case "/deadline":
				_ = conn.SetWriteDeadline(time.Now().Add(10 * time.Millisecond))
				_, err := ctx.Conn().Write(make([]byte, 4*size))
				results <- err
			case "/together":
				var writers sync.WaitGroup
				for _, letter := range []string{"a", "b"} {
					writers.Go(func() { _, _ = io.WriteString(conn, strings.Repeat(letter, size)) })
				}
				writers.Wait()
				conn.Close()
			case "/hijack":
				ctx.Hijack(func(hijacked net.Conn) {
					fmt.Fprint(hijacked, ctx.IsTLS())
					kept <- conn
					_, _ = io.Copy(io.Discard, hijacked)
				})
			}
		})
		s.Dial().Send(st.Get("/deadline"))
		if err := st.Await(t, "the write", results); !st.IsTimeout(err) {
			t.Errorf("the write got %v", err)
		}
		got := string(st.Must(io.ReadAll(s.Dial().Send(st.Get("/together")))))
		if runs := strings.Count(got, "ab") + strings.Count(got, "ba") + 1; len(got) != 2*size || runs != 2 {
			t.Errorf("%d bytes in %d runs", len(got), runs)
		}
		c := s.Dial().Send(st.Get("/hijack") + "early")
		c.Expect(200, "")
		st.ExpectText(t, c.R, fmt.Sprint(d.IsTLS()))
		st.Await(t, "the hijack", kept).Close()
		c.ExpectClosed()
	})
}

func TestConnectionFacts(t *testing.T) {
	st.EachDriver(t, func(t *testing.T, d st.Driver) {
		s := st.ServeFunc(t, d, func(ctx *tine.RequestCtx) {
			fmt.Fprintln(ctx, ctx.RemoteAddr(), ctx.LocalAddr(), ctx.RemoteIP(), ctx.IsTLS(), ctx.TLSConnectionState() != nil,
				string(ctx.URI().Scheme()) == "https", ctx.ConnID(), ctx.ConnRequestNum(), ctx.Time().Before(ctx.ConnTime()))
			ctx.SetRemoteAddr(&net.UnixAddr{Name: "for this request"})
		})
		for id := 1; id <= 2; id++ {
			c := s.Dial()
			secure := d.IsTLS()
			for n := 1; n <= 2; n++ {
				c.Send(st.Get("/")).Expect(200, fmt.Sprintln(c.LocalAddr(), c.RemoteAddr(), "127.0.0.1", secure, secure, secure, id, n, false))
			}
		}
	})
}

func TestConnStateAndDirectUseOfTheConn(t *testing.T) {
	st.EachDriver(t, func(t *testing.T, d st.Driver) {
		states := make(chan tine.ConnState, 10)
		conns := make(chan net.Conn, 10)
		s := st.Serve(t, d, &tine.Server{
			ConnState: func(_ net.Conn, state tine.ConnState) { states <- state },
			Handler: func(ctx *tine.RequestCtx) {
				if string(ctx.Path()) == "/hijack" {
					ctx.Hijack(func(net.Conn) {})
				}
				st.Must(io.WriteString(ctx.Conn(), "HTTP/1.1 102 Processing\r\n\r\n"))
				conns <- ctx.Conn()
			},
		})
		expectStates := func(want string) {
			t.Helper()
			for name := range strings.FieldsSeq(want) {
				if got := st.Await(t, name, states); got.String() != name {
					t.Fatalf("got state %v, want %s", got, name)
				}
			}
		}
		c := s.Dial()
		c.Send(st.Get("/")).Expect(102, "")
		c.Expect(200, "")
		expectStates("new active idle")
		(<-conns).Close()
		c.ExpectClosed()
		expectStates("closed")
		s.Dial().Send(st.Get("/hijack"))
		expectStates("new active hijacked")
	})
}

func TestZeroRequestCtx(t *testing.T) {
	var ctx tine.RequestCtx
	ctx.Request.SetRequestURI("http://host.test/a/b?q=1")
	ctx.Request.Header.Set("If-Modified-Since", "Wed, 02 Jan 2030 03:04:05 GMT")
	ctx.WriteString("a")
	flushErr := ctx.Flush()
	ctx.WriteString("b")
	ctx.Redirect("../c?d", 200)
	since := time.Date(2030, 1, 2, 3, 4, 5, 5, time.UTC)

	got := fmt.Sprintln(flushErr, string(ctx.Response.Body()), ctx.Response.StatusCode(), string(ctx.Response.Header.Peek("Location")),
		string(ctx.FormValue("q")), ctx.RemoteAddr(), ctx.LocalIP(), ctx.IsTLS(), ctx.ID(), ctx.Err(), ctx.Conn(),
		ctx.IfModifiedSince(since), ctx.IfModifiedSince(since.Add(time.Second)))
	if want := "<nil> ab 302 /c?d 1 0.0.0.0:0 0.0.0.0 false 0 <nil> <nil> false true\n"; got != want {
		t.Errorf("got  %swant %s", got, want)
	}
}

func TestIfModifiedSinceYieldsWhereItDoesNotCount(t *testing.T) {
	const unchanged = "If-Modified-Since: Sun, 06 Nov 1994 08:49:37 GMT"
	c := st.ServeFunc(t, st.Loop, func(ctx *tine.RequestCtx) { fmt.Fprint(ctx, ctx.IfModifiedSince(time.Unix(0, 0))) }).Dial()
	c.Send(st.Get("/", unchanged)).Expect(200, "false")
	for _, request := range []string{st.Get("/", unchanged, `If-None-Match: "a"`), st.Get("/", unchanged, unchanged), st.Post("/", "", unchanged)} {
		c.Send(request).Expect(200, "true")
	}
}

func TestIfModifiedSinceLeavesTheHandlersListAlone(t *testing.T) {
	c := st.ServeFunc(t, st.Loop, func(ctx *tine.RequestCtx) {
		list := ctx.Request.Header.PeekAll("X")
		fmt.Fprintf(ctx, "%v %s", ctx.IfModifiedSince(time.Unix(0, 0)), list)
	}).Dial()
	c.Send(st.Get("/", "X: a", "if-modified-since: Sun, 06 Nov 1994 08:49:37 GMT")).Expect(200, "false [a]")
}

// A middleware may take a list from PeekAll, and read it after the handler that it wraps.
func TestNothingOfTinesOverwritesAListFromPeekAll(t *testing.T) {
	dir := t.TempDir()
	for _, name := range []string{"/a.txt", "/a.txt.gz"} {
		st.Must(0, os.WriteFile(dir+name, []byte("a"), 0o600))
	}
	site := st.Must(static.New(static.Config{Dir: dir, Precompressed: true, Fallback: "/a.txt"}))
	for name, call := range map[string]tine.RequestHandler{
		"EarlyHints": func(ctx *tine.RequestCtx) { _ = ctx.EarlyHints() },
		"SendFile":   func(ctx *tine.RequestCtx) { ctx.SendFile(dir + "/a.txt") },
		"static":     site.Serve,
		"compress":   compress.Handler(func(ctx *tine.RequestCtx) { ctx.Write(make([]byte, 4096)) }),
	} {
		var req tine.Request
		req.SetRequestURI("http://a/missing.page")
		req.Header.Set("X", "asked")
		req.Header.Set(tine.HeaderAccept, "text/html")
		req.Header.Set(tine.HeaderAcceptEncoding, "gzip")
		req.Header.Set(tine.HeaderIfModifiedSince, "Sun, 06 Nov 1994 08:49:37 GMT")
		req.Header.Set(tine.HeaderIfNoneMatch, `"other"`)
		var ctx tine.RequestCtx
		ctx.Init(&req, nil, nil)
		ctx.Response.Header.Set("X", "answered")
		ctx.Response.Header.Set(tine.HeaderLink, "</a.css>")
		ctx.Response.Header.Set(tine.HeaderCacheControl, "public")

		asked := ctx.Request.Header.PeekAll("X")
		answered := ctx.Response.Header.PeekAll("X")
		call(&ctx)
		if got := fmt.Sprintf("%s %s", asked, answered); got != "[asked] [answered]" {
			t.Errorf("after %s the lists are %s", name, got)
		}
		ctx.Response.Reset()
	}
}

func TestFormIsNotDecodedUnasked(t *testing.T) {
	var body strings.Builder
	z := gzip.NewWriter(&body)
	fmt.Fprint(z, "--b\r\nContent-Disposition: form-data; name=x\r\n\r\nvalue\r\n--b--\r\n")
	z.Close()
	request := st.Post("/", body.String(), "Content-Type: multipart/form-data; boundary=b", "Content-Encoding: gzip")
	handler := func(ctx *tine.RequestCtx) {
		_, err := ctx.MultipartForm()
		fmt.Fprintf(ctx, "%q %v", ctx.FormValue("x"), errors.Is(err, message.ErrContentEncodingUnsupported))
	}
	for _, streamed := range []bool{false, true} {
		st.Serve(t, st.Loop, &tine.Server{Handler: handler, StreamRequestBody: streamed}).Dial().Send(request).Expect(200, `"" true`)
	}
	st.ServeFunc(t, st.Loop, compress.DecodeRequests(handler, 0)).Dial().Send(request).Expect(200, `"value" false`)
}

// A busy server reads the clock for a request only once a handler has asked for the time.
func TestTimeLiesBetweenTheRequestAndItsHandler(t *testing.T) {
	st.WithFakeTime(t, func(t *testing.T) {
		times := make(chan time.Time, 1)
		c := st.ServeFunc(t, st.Memory, func(ctx *tine.RequestCtx) {
			if string(ctx.Path()) == "/time" {
				time.Sleep(time.Second)
				times <- ctx.Time()
			}
		}).Dial()
		for range 120 {
			c.Send(st.Get("/")).Expect(200, "")
		}
		for _, tolerance := range []time.Duration{10 * time.Millisecond, 0, 0} {
			c.Send(st.Get("/")).Expect(200, "")
			time.Sleep(3 * time.Millisecond)
			sent := time.Now()
			c.Send(st.Get("/time")).Expect(200, "")
			if late := (<-times).Sub(sent); late < 0 || late > tolerance {
				t.Errorf("Time is %v after the request", late)
			}
		}
	})
}
