package tine_test

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tinehttp/tine"
	"github.com/tinehttp/tine/tinetest"
)

func TestSendFileAnswersTheRequest(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, ".a%41#.css")
	ask := func(handler tine.RequestHandler, name, value string) *tine.Response {
		var req tine.Request
		req.Header.Set(name, value)
		return must(tinetest.Do(handler, &req))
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
