package nethttp_test

import (
	"fmt"
	"io"
	"log"
	"net/http"
	"testing"

	"github.com/tinehttp/tine"
	"github.com/tinehttp/tine/nethttp"
)

// After the upgrade, the wrapper would serve requests that the access check never sees.
func TestACheckedConnectionIsNotUpgradedToH2C(t *testing.T) {
	for _, server := range behind(func(ctx *tine.RequestCtx) { ctx.Path() }, wrappedForH2C()) {
		c := dial(t, serveTine(t, server))
		for _, offer := range []string{"h2c", "other, H2C"} {
			c.send(request("GET /public", "Connection: Upgrade, HTTP2-Settings", "Upgrade: "+offer, "HTTP2-Settings: AAMAAABk"))
			equal(t, c.expect(200).text(), "/public ")
		}
		c.Close()
	}
}

func TestATargetWithoutAPathDoesNotReachATineHandler(t *testing.T) {
	c := dial(t, serveNetHTTP(t, nethttp.ToHTTP(func(ctx *tine.RequestCtx) { t.Errorf("served %s", ctx.Path()) })))
	defer c.Close()
	c.send(request("GET a:http://test/admin")).expect(400)
}

func TestATineHandlerGetsNoOtherArgumentThanNetHTTPSaw(t *testing.T) {
	c := dial(t, serveNetHTTP(t, nethttp.ToHTTP(func(ctx *tine.RequestCtx) { ctx.SetBody(ctx.QueryArgs().Peek("id")) })))
	defer c.Close()
	for query, status := range map[string]int{"id=1;2&id=3": 400, "%69d=%zz&id=3": 400, "id=100%&&a=1": 200, "id=1&id=2": 200} {
		c.send(request("GET /?" + query)).expect(status).text()
	}
}

func TestAReplacedBodyHasOneLength(t *testing.T) {
	show := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, r.ContentLength, r.Header["Content-Length"])
	})
	server := behind(func(ctx *tine.RequestCtx) { ctx.Request.SetBodyString("longer") }, show)["Handler"]
	c := dial(t, serveTine(t, server))
	defer c.Close()
	equal(t, c.send(request("POST /", "Content-Length: 1")+"a").expect(200).text(), "6 [6]")
}

func TestAPanicKeepsTheFieldsOfMiddleware(t *testing.T) {
	server := behind(func(ctx *tine.RequestCtx) { ctx.Response.Header.Set("X-Tine", "1") }, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("X-Http", "2")
		w.Header().Set("Content-Encoding", "gzip")
		panic("boom")
	}))["Handler"]
	server.Logger = log.New(io.Discard, "", 0)
	c := dial(t, serveTine(t, server))
	defer c.Close()
	h := c.send(request("GET /")).expect(500).Header
	equal(t, h.Get("X-Tine")+h.Get("X-Http")+h.Get("Content-Encoding"), "12")
}
