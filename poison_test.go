//go:build tinecheck

package tine_test

import (
	"bytes"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/tinehttp/tine"
	"github.com/tinehttp/tine/internal/poison"
	st "github.com/tinehttp/tine/internal/servertest"
)

func borrowAll(ctx *tine.RequestCtx) map[string][]byte {
	return map[string][]byte{
		"method":          ctx.Method(),
		"path":            ctx.Path(),
		"host":            ctx.Host(),
		"whole URI":       ctx.URI().FullURI(),
		"header":          ctx.Request.Header.Peek("X-Token"),
		"query argument":  ctx.QueryArgs().Peek("q"),
		"cookie":          ctx.Request.Header.Cookie("sid"),
		"body":            ctx.PostBody(),
		"form argument":   ctx.PostArgs().Peek("f"),
		"response header": ctx.Response.Header.Peek("X-Answer"),
		"response body":   ctx.Response.Body(),
	}
}

func TestCheckModeCatchesKeptSlices(t *testing.T) {
	for _, c := range []struct {
		name, path string
		size       int
		asContext  bool
	}{
		{name: "small", path: "/plain", size: 1},
		{name: "large", path: "/de%63oded", size: 100 << 10},
		{name: "ctx used as a context", path: "/plain", size: 1, asContext: true},
	} {
		for protocol, clientOf := range map[string]func(*st.Server) *http.Client{"HTTP/1.1": (*st.Server).HTTPClient, "HTTP/2.0": (*st.Server).HTTP2Client} {
			t.Run(c.name+" over "+protocol, func(t *testing.T) {
				form := "f=" + strings.Repeat("v", c.size)
				keeps := make(chan map[string][]byte, 2)
				s := st.ServeHTTP2(t, st.Loop, &tine.Server{Handler: func(ctx *tine.RequestCtx) {
					if c.asContext {
						ctx.Done()
					}
					ctx.Response.Header.Set("X-Answer", "yes")
					ctx.SetBody(ctx.PostBody())
					keeps <- borrowAll(ctx)
				}})
				// With reuse, the second request would put the same text back in place.
				for client := clientOf(s); len(keeps) < cap(keeps); {
					req := st.Must(http.NewRequest(http.MethodPost, s.URL(c.path+"?q=1"), strings.NewReader(form)))
					req.Header = http.Header{"X-Token": {"t"}, "Cookie": {"sid=s"}, "Content-Type": {"application/x-www-form-urlencoded"}}
					resp := st.Must(client.Do(req)) //nolint:bodyclose // it is read to its end
					if body := st.Must(io.ReadAll(resp.Body)); string(body) != form || resp.Proto != protocol {
						t.Fatalf("got %.50q over %s", body, resp.Proto)
					}
				}
				if err := s.Drain(); err != nil {
					t.Fatal(err)
				}
				for range cap(keeps) {
					for what, kept := range <-keeps {
						if len(kept) == 0 || bytes.Count(kept, []byte{poison.Byte}) != len(kept) {
							t.Errorf("the kept %s reads %.50q", what, kept)
						}
					}
				}
			})
		}
	}
}

func TestCheckModeLeavesTheHandlersOwnMemory(t *testing.T) {
	own := []byte("own")
	c := st.ServeFunc(t, st.Loop, func(ctx *tine.RequestCtx) {
		ctx.Request.SetBodyRaw(own)
		ctx.Response.SetBodyRaw(own)
	}).Dial()
	c.Send(st.Get("/")).Expect(200, "own")
	c.Send(st.Get("/")).Expect(200, "own")
}
