package nethttp_test

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/tinehttp/tine"
	"github.com/tinehttp/tine/nethttp"
)

var showTarget = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
	fmt.Fprint(w, r.Host, " ", r.URL, " ", r.RequestURI)
})

// behind returns each kind of server that runs before ahead of handler.
func behind(before tine.RequestHandler, handler http.Handler) map[string]*tine.Server {
	wrap := func(inner tine.RequestHandler) tine.RequestHandler {
		return func(ctx *tine.RequestCtx) {
			before(ctx)
			inner(ctx)
		}
	}
	wrapped := nethttp.NewServer(handler)
	admitting := nethttp.NewServer(handler)
	wrapped.Handler = wrap(wrapped.Handler)
	admitting.Admit = func(ctx *tine.RequestCtx) tine.Admission {
		before(ctx)
		return tine.Admission{}
	}
	return map[string]*tine.Server{"Handler": {Handler: wrap(nethttp.Handler(handler))}, "wrapped NewServer": wrapped, "Admit": admitting}
}

func TestAnAdaptedHandlerGetsTheTargetThatTineSaw(t *testing.T) {
	checkPath := func(ctx *tine.RequestCtx) { _ = ctx.Path() }
	for _, c := range []struct {
		sent, host, want string
		before           tine.RequestHandler
	}{
		{"/admin/../x", "test", "/x", checkPath},
		{"//admin/./a%2Fb?c=%20", "test", "/admin/a%2Fb?c=%20", checkPath},
		{"/x?a=1#&admin=1", "test", "/x?a=1", checkPath},
		{"http://other.test/admin/../x?a", "other.test", "http://other.test/x?a", checkPath},
		{"/admin/../x", "test", "/v2/x", func(ctx *tine.RequestCtx) {
			checkPath(ctx)
			ctx.Request.SetRequestURI("/v2" + string(ctx.RequestURI()))
		}},
		{"/v1/a?tenant=7&b=1", "test", "/a?b=1", func(ctx *tine.RequestCtx) {
			ctx.URI().SetPath("/a")
			ctx.QueryArgs().Del("tenant")
		}},
		{"/a?b", "test", "/a?c", func(ctx *tine.RequestCtx) { ctx.URI().SetQueryString("c") }},
		{"/a", "inner", "/a", func(ctx *tine.RequestCtx) { ctx.Request.SetHost("inner") }},
		{"/a", "inner", "/a", func(ctx *tine.RequestCtx) { ctx.Request.Header.SetHost("inner") }},
		{"/a//b", "test", "/a//b", func(ctx *tine.RequestCtx) { ctx.URI().DisablePathNormalizing = true }},
	} {
		for name, server := range behind(c.before, showTarget) {
			conn := dial(t, serveTine(t, server))
			equal(t, name+conn.send(request("GET "+c.sent)).expect(200).text(), fmt.Sprint(name, c.host, " ", c.want, " ", c.want))
			conn.send(request("GET /admin/..%2Fx")).expect(400)
			conn.Close()
		}
	}
}

func TestATineHandlerGetsThePathThatNetHTTPSaw(t *testing.T) {
	inner := http.StripPrefix("/v1", nethttp.ToHTTP(func(ctx *tine.RequestCtx) {
		fmt.Fprintf(ctx, "%s %s", ctx.Path(), ctx.QueryArgs().Peek("q"))
	}))
	c := dial(t, serveNetHTTP(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasPrefix(r.URL.Path, "/v1/admin") {
			w.WriteHeader(http.StatusForbidden)
			return
		}
		inner.ServeHTTP(w, r)
	})))
	for target, want := range map[string]string{
		"/v1/a%2Fb/?q=1#2":  "200 /a/b/ 1#2",
		"/v1":               "200 / ",
		"/v1//admin?q":      "307 /v1/admin?q",
		"/v1/./admin":       "307 /v1/admin",
		"/v1/x/../admin":    "307 /v1/admin",
		"/v1/..//evil.test": "307 /evil.test",
		`/v1/../\evil.test`: "307 /%5Cevil.test",
		"/v1/%2Fadmin":      "400 ",
		"/v1/x/..%2Fadmin":  "400 ",
		"/v1/%2e/admin":     "400 ",
		"/v1admin":          "400 ",
	} {
		resp := reply{must(http.ReadResponse(c.send(request("GET "+target)).r, nil))} //nolint:bodyclose // it is read to its end
		text := resp.text()
		if resp.StatusCode != http.StatusOK {
			text = resp.Header.Get("Location")
		}
		equal(t, fmt.Sprint(target, ": ", resp.StatusCode, " ", text), target+": "+want)
	}
}

func TestAKeptContextShowsOnlyItsOwnRequestsValues(t *testing.T) {
	type userKey struct{}
	kept := make(chan context.Context, 9)
	inner := nethttp.Handler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for range len(kept) {
			old := <-kept
			fmt.Fprint(w, old.Value(userKey{}), " ")
			kept <- old
		}
		if r.URL.Path == "/watched" {
			_ = r.Context().Done()
		}
		kept <- context.WithoutCancel(r.Context())
	}))
	c := dial(t, serveTine(t, &tine.Server{Handler: func(ctx *tine.RequestCtx) {
		if name := ctx.URI().QueryString(); len(name) > 0 {
			ctx.SetUserValue(userKey{}, string(name))
		}
		inner(ctx)
	}}))
	for _, target := range []string{"/", "/watched", "/?ada", "/watched?bob"} {
		c.send(request("GET " + target)).expect(200).text()
	}
	equal(t, c.send(request("GET /?eve")).expect(200).text(), "<nil> <nil> ada bob ")
}
