package static_test

import (
	"strings"
	"testing"
	"testing/fstest"

	"github.com/tinehttp/tine"
	"github.com/tinehttp/tine/static"
)

func TestKindOfAndServeName(t *testing.T) {
	site := must(static.New(static.Config{Listing: true, FS: fstest.MapFS{
		"a/index.html": {Data: []byte("index")}, "b/c.txt": {Data: []byte("text")}, ".env": {},
	}}))
	for name, want := range map[string]struct {
		kind static.Kind
		body string
	}{
		"/a": {static.Indexed, "index"}, "b/c.txt": {static.File, "text"}, "b": {static.Directory, `href="./shown/./c.txt"`},
		".env": {static.Missing, "Not Found"}, "b/../a": {static.Missing, "Not Found"},
	} {
		var ctx tine.RequestCtx
		ctx.Request.SetRequestURI("/shown")
		site.ServeName(&ctx, []byte(name))
		if kind, body := site.KindOf([]byte(name)), string(ctx.Response.Body()); kind != want.kind || !strings.Contains(body, want.body) {
			t.Errorf("%s: got %v and %q, want %v", name, kind, body, want)
		}
	}
}
