package static_test

import (
	"archive/zip"
	"bytes"
	"io"
	"io/fs"
	"log"
	"mime"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"testing/fstest"
	"time"

	"github.com/tinehttp/tine"
	"github.com/tinehttp/tine/static"
)

func TestNewNeedsOneTree(t *testing.T) {
	dir := tree{"file": ""}.writeTo(t.TempDir())
	for _, config := range []static.Config{{}, {Dir: dir, FS: fstest.MapFS{}}, {Dir: dir + "/missing"}, {Dir: dir + "/file"}} {
		if _, err := static.New(config); err == nil {
			t.Errorf("%+v was accepted", config)
		}
	}
}

func TestDirectories(t *testing.T) {
	dir := tree{"index.html": "top", "a b/index.html": "inner", "a b/home.htm": "home", "bare/file": "file", "host.test/index.html": ""}.writeTo(t.TempDir())
	s := serve(t, static.Config{Dir: dir})
	s.get("/").expect(t, 200, "top", "Content-Type: text/html; charset=utf-8")
	s.get("/index.html").expect(t, 200, "top")
	s.get("/a%20b/").expect(t, 200, "inner")
	s.get("/a%20b?x=1").expect(t, 301, "", "Location: ./a%20b/?x=1")
	s.get("//host.test").expect(t, 301, "", "Location: ./host.test/")
	s.get("/%2F%2Fhost.test").expect(t, 301, "", "Location: ./%2F%2Fhost.test/")
	for _, path := range []string{"/bare", "/bare/", "/bare/file/", "/bare/file/x", "/" + strings.Repeat("n", 300), "/index.html%00"} {
		s.get(path).expect(t, 404, "Not Found\n")
	}
	s.do(http.MethodPost, "/").expect(t, 405, "", "Allow: GET, HEAD")
	s.do(http.MethodPost, "/missing").expect(t, 404, "")

	serve(t, static.Config{Dir: dir, Index: []string{"missing", "home.htm", "index.html"}}).get("/a%20b/").expect(t, 200, "home")
	serve(t, static.Config{Dir: dir, Index: []string{}}).get("/").expect(t, 404, "")
}

func TestPrefixAndRewrite(t *testing.T) {
	dir := tree{"secret": "secret", "www/index.html": "top", "www/a": "a", "www/d/index.html": "d"}.writeTo(t.TempDir()) + "/www"
	for _, prefix := range []string{"/assets", "assets/"} {
		s := serve(t, static.Config{Dir: dir, Prefix: prefix})
		s.get("/assets/a").expect(t, 200, "a")
		s.get("/assets/").expect(t, 200, "top")
		s.get("/assets").expect(t, 301, "", "Location: ./assets/")
		s.get("/assetsa").expect(t, 404, "")
		s.get("/a").expect(t, 404, "")
	}
	s := serve(t, static.Config{Dir: dir, Dotfiles: true, Rewrite: func(ctx *tine.RequestCtx) []byte { return ctx.QueryArgs().Peek("f") }})
	s.get("/?f=./a").expect(t, 200, "a")
	s.get("/x/?f=d").expect(t, 200, "d")
	s.get("/x?f=d/").expect(t, 301, "", "Location: ./x/?f=d/")
	s.get("/?f=../secret").expect(t, 404, "")
	s.get("/?f="+filepath.ToSlash(filepath.Dir(dir))+"/secret").expect(t, 404, "")
}

func TestDotfiles(t *testing.T) {
	files := tree{".env": "x", ".git/config": "x", "a/.hidden": "x", "a/.well-known/x": "x", ".well-known/.x": "x"}
	dir := tree{".well-known/security.txt": "public", "index.html": "app"}.writeTo(files.writeTo(t.TempDir()))
	hiding := serve(t, static.Config{Dir: dir, Listing: true, Fallback: "index.html"})
	showing := serve(t, static.Config{Dir: dir, Dotfiles: true})
	for name := range files {
		hiding.get("/"+name, "Accept: text/html").expect(t, 404, "")
		hiding.get("/"+strings.ReplaceAll(name, ".", "%2e")).expect(t, 404, "")
		showing.get("/"+name).expect(t, 200, "x")
	}
	hiding.get("/.git/").expect(t, 404, "")
	hiding.get("/.well-known/security.txt").expect(t, 200, "public")
	if page := hiding.get("/a/"); page.status != 200 || strings.Contains(page.body, "hidden") || strings.Contains(page.body, "well-known") {
		t.Errorf("the listing is %d %s", page.status, page.body)
	}
}

func TestFallbackAndNotFound(t *testing.T) {
	dir := tree{"index.html": "app", "app.js": "js", "404.html": "lost"}.writeTo(t.TempDir())
	var site *static.Site
	site = must(static.New(static.Config{
		Dir: dir, Fallback: "/index.html", CacheControl: "max-age=60",
		NotFound: func(ctx *tine.RequestCtx) { site.ServeFile(ctx, "404.html") },
	}))
	s := serveFunc(t, site.Serve)
	s.get("/app.js").expect(t, 200, "js", "Cache-Control: max-age=60")
	s.get("/users/7").expect(t, 200, "app", "Cache-Control: no-cache", "Vary: ")
	s.get("/users/j.doe", "Accept: Text/HTML,*/*").expect(t, 200, "app", "Vary: Accept")
	s.get("/users/j.doe", "Accept: image/png", "Accept: text/html;level=1;q=0.1").expect(t, 200, "app")
	for _, accept := range []string{"text/html;q=0, */*", "text/html; level=1; Q=0.0", "text/html-sandboxed"} {
		s.get("/old.js", "Accept: "+accept).expect(t, 404, "lost")
	}
	s.get("/old.js", "Accept: */*", "Range: bytes=0-1", "If-None-Match: *").expect(t, 404, "lost", "Vary: Accept", "Cache-Control: ", "ETag: ")
	s.do(http.MethodPost, "/users/7").expect(t, 404, "lost")

	first := serve(t, static.Config{FS: fstest.MapFS{}, Fallback: "missing.html", NotFound: site.Serve})
	first.get("/app.js").expect(t, 200, "js")
}

func TestServeFileIsConfined(t *testing.T) {
	dir := tree{"secret": "secret", "www/a%41": "a", "www/.env": "x", "www/d/x": ""}.writeTo(t.TempDir())
	site := must(static.New(static.Config{FS: os.DirFS(dir + "/www"), Listing: true}))
	s := serveFunc(t, func(ctx *tine.RequestCtx) {
		ctx.Response.Header.Set("Access-Control-Allow-Origin", "*")
		ctx.SetContentType("text/mine")
		site.ServeFile(ctx, string(ctx.FormValue("f")))
	})
	s.do(http.MethodPost, "/?f=a%2541").expect(t, 200, "a", "Content-Type: text/mine")
	for _, name := range []string{"../secret", "d/../../secret", ".env", "d", "%ff"} {
		s.get("/?f="+name).expect(t, 404, "", "Access-Control-Allow-Origin: *")
	}
}

func TestContentTypes(t *testing.T) {
	files := tree{"a.CSS": "", "a.woff2": "", "a.wasm": "", "a.svg": "", "a.ts": "", "a.m4s": "", "a.mpd": "", "a.js": "", "a.own": "", "LICENSE": "<html><script>", "blob": "a\x00", "big": letters(large)}
	for _, extension := range []string{".ts", ".js", ".own"} { // as a machine's tables do
		check(mime.AddExtensionType(extension, "application/x-machine"))
	}
	s := serve(t, static.Config{Dir: files.writeTo(t.TempDir())})
	for name, want := range map[string]string{
		"a.ts": "video/mp2t", "a.m4s": "video/iso.segment", "a.mpd": "application/dash+xml", "a.js": "text/javascript; charset=utf-8",
		"a.own": "application/x-machine",
		"a.CSS": "text/css; charset=utf-8", "a.woff2": "font/woff2", "a.wasm": "application/wasm", "a.svg": "image/svg+xml",
		"LICENSE": "text/plain; charset=utf-8", "blob": "application/octet-stream", "big": "application/octet-stream",
	} {
		s.get("/"+name).expect(t, 200, "", "Content-Type: "+want)
	}
}

func TestPrecompressed(t *testing.T) {
	packed := letters(large)
	dir := tree{"a.css": "plain", "a.css.br": "brotli", "a.css.gz": packed, "a.css.zst": "left over", "b.css": "alone"}.writeTo(t.TempDir())
	check(os.Chtimes(dir+"/a.css.zst", modified, modified.Add(-time.Minute)))
	s := serve(t, static.Config{Dir: dir, Precompressed: true, MaxStale: time.Hour})
	bodies := map[string]string{"": "plain", "br": "brotli", "gzip": packed}
	tags := map[string]bool{}
	for accepted, coding := range map[string]string{
		"br;q=1, gzip;q=0.8": "br", "br;q=0.5, GZIP;q=0.8": "gzip", "gzip, br": "br", "br;q=0, *": "gzip", "gzip;q=0": "", "zstd": "", "identity": "",
	} {
		accepted = "Accept-Encoding: " + accepted
		a := s.get("/a.css", accepted)
		a.expect(t, 200, bodies[coding], "Content-Encoding: "+coding, "Vary: Accept-Encoding", "Content-Type: text/css; charset=utf-8")
		tags[a.header.Get("ETag")] = true
		s.get("/a.css", accepted, "If-None-Match: "+a.header.Get("ETag")).expect(t, 304, "", "Vary: Accept-Encoding")
	}
	if len(tags) != len(bodies) {
		t.Errorf("%d bodies have the tags %v", len(bodies), tags)
	}
	s.get("/a.css", "Accept-Encoding: br", "Range: bytes=1-2").expect(t, 206, "ro", "Content-Encoding: br")
	s.get("/a.css", "Accept-Encoding: br", "Range: bytes=0-0,2-2").expect(t, 200, "brotli")
	s.get("/a.css", "Accept-Encoding: br", "Range: bytes=9-").expect(t, 416, "", "Content-Encoding: ")
	s.get("/a.css.br", "Accept-Encoding: br").expect(t, 200, "brotli", "Content-Encoding: ")
	s.get("/b.css", "Accept-Encoding: br").expect(t, 200, "alone", "Vary: ")
	check(os.Remove(dir + "/a.css.gz"))
	s.get("/a.css", "Accept-Encoding: gzip").expect(t, 200, "plain", "Content-Encoding: ")

	serve(t, static.Config{Dir: dir}).get("/a.css", "Accept-Encoding: br").expect(t, 200, "plain", "Vary: ")
}

func TestFilesThatCannotSeek(t *testing.T) {
	var archive bytes.Buffer
	w := zip.NewWriter(&archive)
	check(w.AddFS(fstest.MapFS{"small": {Data: []byte("small")}, "large": {Data: []byte(letters(large))}}))
	check(w.Close())
	s := serve(t, static.Config{FS: must(zip.NewReader(bytes.NewReader(archive.Bytes()), int64(archive.Len())))})
	s.get("/small", "Range: bytes=1-2").expect(t, 206, "ma")
	s.get("/large", "Range: bytes=1-2").expect(t, 200, letters(large), "Accept-Ranges: ")
}

type fsFunc func(name string) (fs.File, error)

func (f fsFunc) Open(name string) (fs.File, error) { return f(name) }

func TestErrorsOfTheFileSystem(t *testing.T) {
	for cause, status := range map[error]int{fs.ErrPermission: 403, syscall.EMFILE: 503, io.ErrNoProgress: 500} {
		site := must(static.New(static.Config{Fallback: "index.html", FS: fsFunc(func(name string) (fs.File, error) {
			return nil, &fs.PathError{Op: "open", Path: "/private/" + name, Err: cause}
		})}))
		var ctx tine.RequestCtx
		var logged strings.Builder
		ctx.Init2(nil, log.New(&logged, "", 0), false)
		site.Serve(&ctx)
		if ctx.Response.StatusCode() != status || strings.Contains(ctx.Response.String(), "private") || (logged.Len() > 0) != (status >= 500) {
			t.Errorf("%v: answered %q and logged %q", cause, &ctx.Response, &logged)
		}
	}
}

func TestEmptyFileHasALength(t *testing.T) {
	s := serve(t, static.Config{Dir: tree{"empty": ""}.writeTo(t.TempDir())})
	for _, method := range []string{"GET", "HEAD"} {
		s.do(method, "/empty").expect(t, 200, "", "Content-Length: 0")
	}
}

// Browsers refuse a window of over 8 MiB, which zstd --long and --ultra make (RFC 9659).
func TestAZstdSiblingWithTooLargeAWindowIsIgnored(t *testing.T) {
	const magic = "\x28\xb5\x2f\xfd"
	for header, coding := range map[string]string{
		"\x00\x68": "zstd", "\x00\x69": "gzip", // windows of 8 and 9 MiB
		"\xa0\x00\x00\x80\x00": "zstd", "\xa0\x01\x00\x80\x00": "gzip", // one segment, of 8 MiB and of a byte more
	} {
		for _, size := range []int{10, large} {
			dir := tree{"a": "plain", "a.gz": "gzip", "a.zst": magic + header + letters(size)}.writeTo(t.TempDir())
			serve(t, static.Config{Dir: dir, Precompressed: true}).get("/a", "Accept-Encoding: zstd, gzip").expect(t, 200, "", "Content-Encoding: "+coding)
		}
	}
}
