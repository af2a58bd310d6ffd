package compress_test

import (
	"strings"
	"testing"

	"github.com/tinehttp/tine"
	"github.com/tinehttp/tine/compress"
)

func compressAfterwards(config compress.Config, name, value string) *tine.ResponseHeader {
	var ctx tine.RequestCtx
	ctx.Request.Header.Set("Accept-Encoding", "gzip")
	ctx.Response.Header.Set(name, value)
	ctx.SetBodyString(strings.Repeat("a", 1000))
	config.Handler(func(*tine.RequestCtx) {})(&ctx)
	return &ctx.Response.Header
}

func TestKeepETags(t *testing.T) {
	h := compressAfterwards(compress.Config{KeepETags: true}, "ETag", `"v"`)
	if string(h.ContentEncoding()) != "gzip" || string(h.Peek("ETag")) != `"v"` {
		t.Errorf("got %s", h)
	}
}

func TestNoTransformCountsOnlyOutsideQuotes(t *testing.T) {
	for value, want := range map[string]string{`a="x,no-transform,y"`: "gzip", `a="\"", No-Transform`: "", `a="\`: "gzip"} {
		if got := string(compressAfterwards(compress.Config{}, "Cache-Control", value).ContentEncoding()); got != want {
			t.Errorf("%s: got %q, want %q", value, got, want)
		}
	}
}
