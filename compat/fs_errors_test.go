package fasthttp_test

import (
	"bufio"
	"net/http"
	"strings"
	"testing"

	"github.com/valyala/fasthttp"
)

func TestFSKeepsHeadersOnErrorOnlyIfAsked(t *testing.T) {
	root := writeFiles(t, t.TempDir(), map[string]string{"dir/a": "abc"})
	kept := map[string]string{"Set-Cookie": "a=1", "Vary": "Origin", "Cache-Control": "max-age=5"}
	dropped := []string{"Content-Encoding", "Content-Disposition", "Content-Language", "Etag", "Last-Modified", "Digest"}
	for _, keeps := range []bool{false, true} {
		handler := (&fasthttp.FS{Root: root, AcceptByteRange: true, KeepHeadersOnError: keeps}).NewRequestHandler()
		for path, status := range map[string]int{"/dir/": 403, "/none": 404, "/a%00": 400, "/dir/a": 416} {
			var ctx fasthttp.RequestCtx
			ctx.Request.SetRequestURI("http://a.test" + path)
			ctx.Request.Header.Set("Range", "bytes=9-")
			for name, value := range kept {
				ctx.Response.Header.Set(name, value)
			}
			for _, name := range dropped {
				ctx.Response.Header.Set(name, "x")
			}
			ctx.SetContentType("image/png")
			ctx.Response.Header.Set("Trailer", "Digest, X-Sum")
			handler(&ctx)

			for name := range ctx.Response.Header.Trailers() {
				if !keeps || string(name) != "X-Sum" {
					t.Errorf("%s, keeps %t: the trailer has %s", path, keeps, name)
				}
			}
			ctx.Response.Header.Del("Trailer")
			resp, err := http.ReadResponse(bufio.NewReader(strings.NewReader(ctx.Response.String())), nil)
			if err != nil {
				t.Fatal(err)
			}
			resp.Body.Close()
			if resp.StatusCode != status || resp.Header.Get("Content-Type") != "text/plain; charset=utf-8" {
				t.Errorf("%s, keeps %t: got %d with %v", path, keeps, resp.StatusCode, resp.Header)
			}
			for name, value := range kept {
				if got := resp.Header.Get(name); (got == value) != keeps {
					t.Errorf("%s, keeps %t: %s is %q", path, keeps, name, got)
				}
			}
			for _, name := range dropped {
				if resp.Header.Get(name) != "" {
					t.Errorf("%s, keeps %t: %s stays", path, keeps, name)
				}
			}
			if got := resp.Header.Get("Content-Range"); (got == "bytes */3") != (status == 416) {
				t.Errorf("%s, keeps %t: Content-Range is %q", path, keeps, got)
			}
		}
	}
}
