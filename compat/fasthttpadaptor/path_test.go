package fasthttpadaptor_test

import (
	"io"
	"net/http"
	"testing"

	"github.com/valyala/fasthttp"
	"github.com/valyala/fasthttp/fasthttpadaptor"
)

// A router's guard on "/admin" matches none of these, so none may become that path.
func TestAnAdaptedHandlerGetsThePathThatARouterSaw(t *testing.T) {
	const refusal = "the path has a dot segment\n"
	handler := fasthttpadaptor.NewFastHTTPHandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, r.RequestURI)
	})
	for target, want := range map[string]string{
		"//admin?a": "//admin?a", "/a?b=;c": "/a?b=;c", "/%2Fadmin": "/%2Fadmin", "/a..b/admin": "/a..b/admin",
		"http://a.test/b?c": "http://a.test/b?c",
		"/x/../admin":       refusal, "/./admin": refusal, "/x%2F..%2Fadmin": refusal, "/x/%2e%2e/admin": refusal,
	} {
		var ctx fasthttp.RequestCtx
		ctx.Request.Header.SetHost("a.test")
		ctx.Request.SetRequestURI(target)
		ctx.QueryArgs()
		handler(&ctx)
		if got := string(ctx.Response.Body()); got != want || ctx.URI().DisablePathNormalizing {
			t.Errorf("%s: got %q, want %q", target, got, want)
		}
	}
}
