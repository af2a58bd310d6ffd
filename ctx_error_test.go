package tine_test

import (
	"bufio"
	"errors"
	"io"
	"net/http"
	"runtime"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/tinehttp/tine"
)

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
	s := serveHTTP2(t, overTLS, &tine.Server{
		MaxRequestBodySize: 1,
		Admit: func(ctx *tine.RequestCtx) tine.Admission {
			setAllFields(ctx)
			return tine.Admission{}
		},
		Handler: func(ctx *tine.RequestCtx) { cases[string(ctx.Path()[1:])].handler(ctx) },
	})
	http2 := s.http2Client()
	for name, test := range cases {
		body := ""
		if test.handler == nil {
			body = "too much"
		}
		c := s.dial()
		overHTTP2 := must(http2.Post(s.url("/"+name), "", strings.NewReader(body))) //nolint:bodyclose // it is, below
		must(io.ReadAll(overHTTP2.Body))
		overHTTP2.Body.Close()
		for _, resp := range []*http.Response{c.send(post("/"+name, body)).receive().Response, overHTTP2} {
			if resp.StatusCode != test.status {
				t.Errorf("%s, %s: status %d", name, resp.Proto, resp.StatusCode)
			}
			checkReplacedFields(t, name+", "+resp.Proto, resp)
		}
		c.Close()
	}
	if logged := s.log.take(); len(logged) != 6 {
		t.Errorf("logged %q", logged)
	}

	for _, name := range []string{"error", "missing", "same"} {
		var ctx tine.RequestCtx
		setAllFields(&ctx)
		cases[name].handler(&ctx)
		resp := must(http.ReadResponse(bufio.NewReader(strings.NewReader(ctx.Response.String())), nil)) //nolint:bodyclose // it is in memory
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
	c := serveFunc(t, onLoop, func(ctx *tine.RequestCtx) {
		ctx.WriteString("the first rows")
		_ = ctx.Flush()
		ctx.Error("the database has gone", tine.StatusInternalServerError)
	}).dial()
	if body, err := io.ReadAll(c.send(get("/")).receiveHead("GET").Body); string(body) != "the first rows" || err == nil {
		t.Errorf("got %q, %v", body, err)
	}
}
