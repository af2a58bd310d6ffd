package tine_test

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"testing/iotest"

	"golang.org/x/net/http2"

	"github.com/tinehttp/tine"
	st "github.com/tinehttp/tine/internal/servertest"
	"github.com/tinehttp/tine/tinetest"
)

func TestRedirectKeepsThePathAsWritten(t *testing.T) {
	c := st.ServeFunc(t, st.Loop, func(ctx *tine.RequestCtx) { ctx.Redirect("/web/https://a.test/%2F é", tine.StatusFound) }).Dial()
	if got := c.Send(st.Get("/")).Expect(302, "").Header.Get("Location"); got != "/web/https://a.test/%2F%20%C3%A9" {
		t.Errorf("Location is %q", got)
	}
}

func TestRedirectWithoutAHost(t *testing.T) {
	c := st.ServeFunc(t, st.Loop, func(ctx *tine.RequestCtx) { ctx.Redirect("c?d#e", tine.StatusSeeOther) }).Dial()
	if got := c.Send("GET /a/b HTTP/1.0\r\n\r\n").Expect(303, "").Header.Get("Location"); got != "/a/c?d#e" {
		t.Errorf("Location is %q", got)
	}
}

func locationOf(target, uri string) string {
	var ctx tine.RequestCtx
	ctx.Request.Header.SetHost("shop.test")
	ctx.Request.SetRequestURI(target)
	ctx.Redirect(uri, tine.StatusFound)
	return string(ctx.Response.Header.Peek("Location"))
}

func TestRedirectNamesAHostOnlyIfAsked(t *testing.T) {
	for uri, want := range map[string]string{
		"/login?a=1#f": "/login?a=1#f", "c": "/a/c", "../c": "/c", "?r": "/a/b?r", "": "/a/b?q", "/x%2Fy//z": "/x%2Fy//z",
		"https://other.test/x": "https://other.test/x", "//other.test/x": "//other.test/x", "app:/done": "app:/done",
		"/.//other.test": "/other.test", "///other.test": "/other.test", `/\other.test`: "/%5Cother.test", "https:other.test": "/a/b?q",
	} {
		if got := locationOf("/a/b?q", uri); got != want {
			t.Errorf("%q leads to %q, want %q", uri, got, want)
		}
	}

	rng := rand.New(rand.NewPCG(1, 2))
	pieces := []string{"/", "/", ".", "..", `\`, "%2F", "other.test", "?", "#"}
	text := func() (text string) {
		for range rng.IntN(6) {
			text += pieces[rng.IntN(len(pieces))]
		}
		return text
	}
	for range 5000 {
		target := "/" + text()
		uri := text()
		got := locationOf(target, uri)
		leaves := !strings.HasPrefix(got, "/") || strings.HasPrefix(got, "//") || strings.HasPrefix(got, `/\`)
		if leaves && !strings.HasPrefix(uri, "//") {
			t.Fatalf("from %q, %q leads to %q", target, uri, got)
		}
	}
}

func TestRedirectKeepsItsStatus(t *testing.T) {
	for status, want := range map[int]int{300: 300, 308: 308, 201: 201, 0: 302, 200: 302} {
		var ctx tine.RequestCtx
		ctx.Redirect("/", status)
		if got := ctx.Response.StatusCode(); got != want {
			t.Errorf("%d became %d", status, got)
		}
	}
}

var (
	lastingFields = []string{"Access-Control-Allow-Origin", "X-Request-Id", "Set-Cookie", "Vary", "Strict-Transport-Security"}
	contentFields = []string{"Content-Encoding", "Content-Disposition", "Content-Language", "Content-Range", "Content-Digest", "X-Accel-Redirect"}
	cacheFields   = []string{"ETag", "Last-Modified", "Expires"}
)

func setAllFields(ctx *tine.RequestCtx) {
	h := &ctx.Response.Header
	for _, names := range [][]string{lastingFields, contentFields, cacheFields} {
		for _, name := range names {
			h.Set(name, "x")
		}
	}
	h.Set("Cache-Control", "private, max-age=60, immutable")
	h.Set("Trailer", "X-Sum")
	h.Set("X-Sum", "1")
	h.SetContentType("image/png")
	h.SetContentLength(1000)
	h.SetStatusMessage([]byte("Fine"))
	ctx.WriteString("half a picture")
}

func checkReplacedFields(t *testing.T, name string, resp *http.Response) {
	t.Helper()
	has := func(names []string, want bool) {
		for _, field := range names {
			if got := resp.Header.Get(field) != ""; got != want {
				t.Errorf("%s: has %s is %v", name, field, got)
			}
		}
	}
	has(lastingFields, true)
	has(contentFields, false)
	has([]string{"Trailer", "X-Sum"}, false)
	has(cacheFields, resp.StatusCode == http.StatusNotModified)
	wantCache := "private"
	if resp.StatusCode == http.StatusNotModified {
		wantCache = "private, max-age=60, immutable"
	}
	if resp.Header.Get("Cache-Control") != wantCache || resp.Header.Get("Content-Type") == "image/png" || strings.Contains(resp.Status, "Fine") {
		t.Errorf("%s: %s %v", name, resp.Status, resp.Header)
	}
}

func TestReplacedResponsesKeepTheFieldsOfMiddleware(t *testing.T) {
	cases := map[string]struct {
		status  int
		handler tine.RequestHandler
	}{
		"error":    {401, func(ctx *tine.RequestCtx) { ctx.Error("log in", 401) }},
		"missing":  {404, (*tine.RequestCtx).NotFound},
		"same":     {304, (*tine.RequestCtx).NotModified},
		"panic":    {500, func(*tine.RequestCtx) { panic("boom") }},
		"goexit":   {500, func(*tine.RequestCtx) { runtime.Goexit() }},
		"stream":   {500, func(ctx *tine.RequestCtx) { ctx.SetBodyStream(iotest.ErrReader(errors.New("broken")), 5) }},
		"toolarge": {413, nil},
		"timeout": {503, func(ctx *tine.RequestCtx) {
			ctx.PrepareTimeout()
			go ctx.Response.Header.Set("X-Request-Id", "")
			ctx.TimeoutError("too slow")
		}},
	}
	s := st.ServeHTTP2(t, st.LoopTLS, &tine.Server{
		MaxRequestBodySize: 1,
		Admit: func(ctx *tine.RequestCtx) tine.Admission {
			setAllFields(ctx)
			return tine.Admission{}
		},
		Handler: func(ctx *tine.RequestCtx) { cases[string(ctx.Path()[1:])].handler(ctx) },
	})
	http2 := s.HTTP2Client()
	for name, test := range cases {
		body := ""
		if test.handler == nil {
			body = "too much"
		}
		c := s.Dial()
		overHTTP2 := st.Must(http2.Post(s.URL("/"+name), "", strings.NewReader(body))) //nolint:bodyclose // it is, below
		st.Must(io.ReadAll(overHTTP2.Body))
		overHTTP2.Body.Close()
		for _, resp := range []*http.Response{c.Send(st.Post("/"+name, body)).Receive().Response, overHTTP2} {
			if resp.StatusCode != test.status {
				t.Errorf("%s, %s: status %d", name, resp.Proto, resp.StatusCode)
			}
			checkReplacedFields(t, name+", "+resp.Proto, resp)
		}
		c.Close()
	}
	if logged := s.Log.Take(); len(logged) != 6 {
		t.Errorf("logged %q", logged)
	}

	for _, name := range []string{"error", "missing", "same"} {
		var ctx tine.RequestCtx
		setAllFields(&ctx)
		cases[name].handler(&ctx)
		resp := st.Must(http.ReadResponse(bufio.NewReader(strings.NewReader(ctx.Response.String())), nil)) //nolint:bodyclose // it is in memory
		checkReplacedFields(t, name+" without a server", resp)
	}
}

func TestErrorDropsWhatBelongsToAnotherStatus(t *testing.T) {
	var ctx tine.RequestCtx
	h := &ctx.Response.Header
	ctx.Redirect("/done", tine.StatusSeeOther)
	h.Set("Content-Range", "bytes */10")
	ctx.SetConnectionClose()
	ctx.Error("no", tine.StatusRequestedRangeNotSatisfiable)
	if h.Peek("Location") != nil || h.Peek("Content-Range") == nil || !h.ConnectionClose() {
		t.Errorf("got %s", h)
	}
}

func TestErrorAfterFlushCutsTheResponse(t *testing.T) {
	c := st.ServeFunc(t, st.Loop, func(ctx *tine.RequestCtx) {
		ctx.WriteString("the first rows")
		_ = ctx.Flush()
		ctx.Error("the database has gone", tine.StatusInternalServerError)
	}).Dial()
	if body, err := io.ReadAll(c.Send(st.Get("/")).ReceiveHead("GET").Body); string(body) != "the first rows" || err == nil {
		t.Errorf("got %q, %v", body, err)
	}
}

func TestSendFileAnswersTheRequest(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, ".a%41#.css")
	ask := func(handler tine.RequestHandler, name, value string) *tine.Response {
		var req tine.Request
		req.Header.Set(name, value)
		return st.Must(tinetest.Do(handler, &req))
	}
	expect := func(resp *tine.Response, status int, contentType, body string) {
		t.Helper()
		if resp.StatusCode() != status || !strings.HasPrefix(string(resp.Header.ContentType()), contentType) || string(resp.Body()) != body {
			t.Errorf("got %.300q, want %d, %s and %.20q", resp, status, contentType, body)
		}
	}
	for _, repeats := range []int{1, 10000} {
		content := strings.Repeat("0123456789", repeats)
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		send := func(ctx *tine.RequestCtx) { ctx.SendFile(path) }
		whole := ask(send, "Accept", "*/*")
		expect(whole, http.StatusOK, "text/css", content)
		expect(ask(send, "Range", "bytes=2-4"), http.StatusPartialContent, "text/css", "234")
		expect(ask(send, "If-None-Match", string(whole.Header.Peek("ETag"))), http.StatusNotModified, "", "")

		expect(ask(func(ctx *tine.RequestCtx) {
			ctx.Response.Header.Set("ETag", `"mine"`)
			ctx.SendFileLiteral(path)
		}, "If-None-Match", `"mine"`), http.StatusNotModified, "", "")
		expect(ask(func(ctx *tine.RequestCtx) {
			ctx.SetStatusCode(http.StatusGone)
			ctx.SetContentType("text/mine")
			ctx.SendFileBytes([]byte(path))
		}, "Range", "bytes=2-4"), http.StatusGone, "text/mine", content)
	}
	for _, missing := range []string{dir, path + "x", path + "/x", ""} {
		expect(ask(func(ctx *tine.RequestCtx) { ctx.SendFile(missing) }, "Accept", "*/*"), http.StatusNotFound, "text/plain", "Not Found\n")
	}
}

func TestSendInterim(t *testing.T) {
	c := st.Serve(t, st.LoopTLS, &tine.Server{StreamRequestBody: true, Handler: func(ctx *tine.RequestCtx) {
		var interim tine.ResponseHeader
		interim.Set("X-A", "1\r\nX-B: 2")
		for _, status := range []int{200, 101, 102, 100} {
			interim.SetStatusCode(status)
			fmt.Fprint(ctx, ctx.SendInterim(&interim) == nil, " ")
		}
		ctx.Write(ctx.PostBody())
	}}).Dial().Send(st.Head("PUT", "/", "Expect: 100-continue", "Content-Length: 1"))
	st.ExpectText(t, c.R, "HTTP/1.1 102 Processing\r\nX-A: 1  X-B: 2\r\n\r\nHTTP/1.1 100 Continue\r\nX-A: 1  X-B: 2\r\n\r\n")
	c.Send("x").Expect(200, "false false true true x")
}

func abortOnRequest(ctx *tine.RequestCtx) {
	st.Echo(ctx)
	if string(ctx.Path()) == "/abort" {
		ctx.Abort()
		_ = ctx.Flush()
	}
}

func TestAbortLosesNoOtherResponse(t *testing.T) {
	st.EachDriverParallel(t, func(t *testing.T, d st.Driver) {
		c := st.ServeFunc(t, d, abortOnRequest).Dial().Send(st.Get("/a") + st.Get("/abort"))
		c.Expect(200, "/a")
		c.ExpectClosed()

		p := st.ServeHTTP2(t, d, &tine.Server{Handler: abortOnRequest}).DialHTTP2()
		p.ExpectReset(p.Get("/abort"), http2.ErrCodeInternal)
		p.Expect(p.Get("/b"), 200, "/b")
	})
}
