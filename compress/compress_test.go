package compress_test

import (
	"math/rand/v2"
	"net/http"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/tinehttp/tine"
	"github.com/tinehttp/tine/compress"
	"github.com/tinehttp/tine/internal/poison"
	"github.com/tinehttp/tine/internal/race"
)

func TestCodingIsChosenByWeight(t *testing.T) {
	s := serve(t, compress.Handler(writeText))
	for accepted, coding := range map[string]string{
		"br;q=1, gzip;q=0.8": "br", "br;q=0.1, gzip;q=0.8": "gzip", "gzip, deflate, br, zstd": "zstd",
		"gzip, deflate, br": "gzip", "br, gzip;q=0.9": "br", "gzip;q=0": "", "deflate": "", "": "",
	} {
		s.get("/", "Accept-Encoding: "+accepted).has(200, "Content-Encoding: "+coding, "Vary: Accept-Encoding").reads(text)
	}
}

func TestEachRequestGetsItsOwnCoding(t *testing.T) {
	handler := compress.Handler(writeText)
	choices := []struct {
		lines []string
		want  string
	}{
		{nil, ""}, {[]string{""}, ""}, {[]string{"br"}, "br"}, {[]string{"gzip"}, "gzip"},
		{[]string{"br", "zstd"}, "zstd"}, {[]string{strings.Repeat("x, ", 100) + "gzip"}, "gzip"},
	}
	for _, first := range choices {
		for _, second := range choices {
			for _, c := range append(choices[:0:0], first, second) {
				var ctx tine.RequestCtx
				for _, line := range c.lines {
					ctx.Request.Header.Add("Accept-Encoding", line)
				}
				handler(&ctx)
				if got := string(ctx.Response.Header.ContentEncoding()); got != c.want {
					t.Errorf("%q after %q gets %q", c.lines, first.lines, got)
				}
			}
		}
	}
}

func TestConfig(t *testing.T) {
	s := serve(t, compress.Config{
		Codings:      []compress.Coding{{}, compress.Deflate(9), compress.Gzip(0)},
		MinSize:      100,
		Compressible: func(contentType []byte) bool { return string(contentType) == "x/mine" },
	}.Handler(func(ctx *tine.RequestCtx) {
		ctx.SuccessString(string(ctx.FormValue("type")), text[:ctx.QueryArgs().GetUintOrZero("n")])
	}))
	s.get("/?type=x/mine&n=100", "Accept-Encoding: *").has(200, "Content-Encoding: deflate").reads(text[:100])
	s.get("/?type=x/mine&n=99", "Accept-Encoding: *").has(200, "Content-Encoding: ").reads(text[:99])
	s.get("/?type=text/html&n=999", "Accept-Encoding: *").has(200, "Content-Encoding: ")
	s.get("/?type=x/mine&n=999", acceptGzip).has(200, "Content-Encoding: ") // level 0 gains nothing
}

func TestWhatIsLeftAlone(t *testing.T) {
	noise := make([]byte, 2000)
	must(rand.NewChaCha8([32]byte{}).Read(noise))
	for _, c := range []struct {
		status            int
		field, body, vary string
	}{
		{200, "Vary: Origin", text[:compress.DefaultMinSize-1], "Origin, Accept-Encoding"},
		{200, "Vary: accept-encoding", string(noise), "accept-encoding"},
		{200, "Vary: *", "", "*"},
		{200, "Content-Type: image/png", text, ""},
		{200, "Content-Encoding: mine", text, ""},
		{200, "Cache-Control: public, No-Transform", text, ""},
		{200, "Content-Digest: sha-256=:x:", text, ""},
		{200, "Trailer: content-digest", text, ""},
		{206, "Content-Range: bytes 0-2199/9999", text, "Accept-Encoding"},
		{204, "X: y", "", ""},
	} {
		name, value, _ := strings.Cut(c.field, ": ")
		a := serve(t, compress.Handler(func(ctx *tine.RequestCtx) {
			ctx.SetStatusCode(c.status)
			ctx.Response.Header.Set(name, value)
			ctx.Response.Header.Set("ETag", `"v1"`)
			ctx.WriteString(c.body)
		})).get("/", acceptGzip).has(c.status, "Vary: "+c.vary, `ETag: "v1"`)
		a.reads(c.body)
		if a.header.Get("Content-Encoding") == "gzip" {
			t.Errorf("compressed despite %s", c.field)
		}
	}
}

func TestCompressible(t *testing.T) {
	for contentType, want := range map[string]bool{
		"Text/HTML; charset=utf-8": true, " application/json ;x=y": true, "application/problem+json": true, "image/svg+xml": true, "application/wasm": true,
		"": false, "application/octet-stream": false, "application/epub+zip": false, "font/woff2": false, "application/grpc": false, "x/y; a=b+json": false,
	} {
		if compress.Compressible([]byte(contentType)) != want {
			t.Errorf("%q: want %v", contentType, want)
		}
	}
}

func TestHeadDescribesTheGet(t *testing.T) {
	s := serve(t, compress.Handler(func(ctx *tine.RequestCtx) {
		ctx.Response.Header.SetContentLength(len(text))
		if string(ctx.Path()) != "/spared" {
			writeText(ctx)
		}
		if string(ctx.Path()) == "/flushed" {
			_ = ctx.Flush() // it says that there is no body
		}
	}))
	length := s.get("/", acceptGzip).header.Get("Content-Length")
	if must(strconv.Atoi(length)) > len(text)/10 {
		t.Errorf("%s bytes", length)
	}
	for path, length := range map[string]string{"/": length, "/spared": "", "/flushed": ""} {
		s.do(http.MethodHead, path, acceptGzip).has(200, "Content-Encoding: gzip", "Content-Length: "+length)
	}
}

func TestETagBelongsToOneCoding(t *testing.T) {
	path := t.TempDir() + "/a.txt"
	for _, content := range []string{text, strings.Repeat(text, 50)} {
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		s := serve(t, compress.Handler(func(ctx *tine.RequestCtx) {
			ctx.Response.Header.Set("ETag", string(ctx.FormValue("weak"))+`"v~1"`)
			ctx.SendFile(path)
		}))
		const plain, packed = `"v~1"`, `"v~1~gzip"`
		s.get("/").has(200, "ETag: "+plain, "Accept-Ranges: bytes").reads(content)
		s.get("/", acceptGzip).has(200, "ETag: "+packed, "Accept-Ranges: ").reads(content)
		s.get("/?weak=W/", acceptGzip).has(200, "ETag: W/"+plain).reads(content)
		s.get("/", acceptGzip, `If-None-Match: "x"`, "If-None-Match: W/"+packed).has(304, "ETag: "+packed, "Vary: Accept-Encoding", "Content-Encoding: ")
		s.get("/", acceptGzip, `If-None-Match: "x~gzip", `+plain).has(304, "ETag: "+plain)
		s.get("/", "If-None-Match: "+packed).has(200).reads(content)
		s.get("/", "Accept-Encoding: br", "If-None-Match: "+packed).has(200, `ETag: "v~1~br"`).reads(content)
		s.get("/", "If-Match: "+packed).has(200).reads(content)
		s.get("/", `If-Match: "v~2~gzip"`).has(412)
		s.get("/", acceptGzip, "Range: bytes=0-999", "If-Range: "+plain).has(206, "Content-Encoding: ", "ETag: "+plain).reads(content[:1000])
		s.get("/", acceptGzip, "Range: bytes=0-999", "If-Range: "+packed).has(200).reads(content)
	}
}

func fileOfText(t *testing.T) tine.RequestHandler {
	path := t.TempDir() + "/a.json"
	must(0, os.WriteFile(path, []byte(text), 0o600))
	return func(ctx *tine.RequestCtx) { ctx.SendFile(path) }
}

// A range counts the plain bytes, which must not be joined to the start of a compressed body.
func TestNoRangeContinuesACompressedBody(t *testing.T) {
	s := serve(t, compress.Handler(fileOfText(t)))
	const rest = "Range: bytes=10-"
	for s.get("/").header.Get("Last-Modified") == "" { // a file has none in the second of its change
		time.Sleep(20 * time.Millisecond)
	}
	packed := s.get("/", acceptGzip).header
	plain := s.get("/").header
	s.get("/", acceptGzip, rest, "If-Match: "+packed.Get("ETag")).has(200, "Content-Encoding: gzip").reads(text)
	s.get("/", rest, "If-Match: "+packed.Get("ETag")).has(200).reads(text)
	date := packed.Get("Last-Modified")
	for _, name := range []string{"If-Range: ", "If-Unmodified-Since: "} {
		s.get("/", acceptGzip, rest, name+date).has(200, "Content-Encoding: gzip").reads(text)
		s.get("/", "Accept-Encoding: identity", rest, name+date).has(206).reads(text[10:])
	}
	for _, name := range []string{"If-Range: ", "If-Match: "} {
		s.get("/", acceptGzip, rest, name+plain.Get("ETag"), "If-Unmodified-Since: "+date).has(206).reads(text[10:])
	}
	s.get("/", acceptGzip, rest).has(206).reads(text[10:])
}

// RFC 9110 15.3.7 and 15.4.5 want the Vary of the 200, whose type these responses do not show.
func TestVaryOfResponsesWithoutTheType(t *testing.T) {
	onlyJSON := func(contentType []byte) bool { return string(contentType) == "application/json" }
	s := serve(t, compress.Config{Compressible: onlyJSON}.Handler(fileOfText(t)))
	s.get("/", acceptGzip).has(200, "Vary: Accept-Encoding")
	s.get("/", acceptGzip, "If-None-Match: *").has(304, "Vary: Accept-Encoding", "Content-Encoding: ")
	s.get("/", acceptGzip, "Range: bytes=0-999,2000-").has(206, "Vary: Accept-Encoding", "Content-Encoding: ")
}

func TestWholeBodyAllocatesNothing(t *testing.T) {
	if race.Enabled || poison.Enabled {
		t.Skip("pools drop items under the race detector and in the check mode")
	}
	handler := compress.Handler(func(ctx *tine.RequestCtx) {
		ctx.Response.Header.Set("ETag", `"v1"`)
		writeText(ctx)
	})
	for _, coding := range append(codings, "") {
		var ctx tine.RequestCtx
		ctx.Request.Header.Set("Accept-Encoding", coding)
		allocations := testing.AllocsPerRun(100, func() {
			ctx.Response.Reset()
			handler(&ctx)
		})
		if got := string(ctx.Response.Header.ContentEncoding()); allocations > 0 || got != coding {
			t.Errorf("%q: %v allocations for %q", coding, allocations, got)
		}
	}
}

// Without its Range, a PUT would replace the whole, and a query would get every row.
func TestOnlyADownloadLosesItsRange(t *testing.T) {
	for method, field := range map[string]string{tine.MethodPut: "bytes=0-511", tine.MethodGet: "items=0-9"} {
		var ctx tine.RequestCtx
		h := &ctx.Request.Header
		h.SetMethod(method)
		h.Set("Range", field)
		h.Set("If-Match", `"v~gzip"`)
		compress.Handler(func(*tine.RequestCtx) {
			if got := h.Peek("Range"); string(got) != field {
				t.Errorf("%s: the handler sees the range %q, want %q", method, got, field)
			}
		})(&ctx)
	}
}
