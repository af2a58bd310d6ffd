package pprofhandler_test

import (
	"strings"
	"testing"

	"github.com/valyala/fasthttp"
	"github.com/valyala/fasthttp/pprofhandler"
)

func TestANamedProfileIsServed(t *testing.T) {
	var ctx fasthttp.RequestCtx
	ctx.Request.SetRequestURI("/debug/pprof/goroutine?debug=1")
	pprofhandler.PprofHandler(&ctx)
	if body := string(ctx.Response.Body()); !strings.Contains(body, t.Name()) {
		t.Errorf("got %q", body)
	}
}
