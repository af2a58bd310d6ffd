package fasthttp_test

import (
	"crypto/rand"
	"encoding/hex"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"testing/fstest"
	"testing/synctest"
	"time"

	"github.com/valyala/fasthttp"
)

func writeFiles(t *testing.T, dir string, files map[string]string) string {
	for name, content := range files {
		name = filepath.Join(dir, name)
		expectErr(t, name, os.MkdirAll(filepath.Dir(name), 0o700), nil)
		expectErr(t, name, os.WriteFile(name, []byte(content), 0o600), nil)
	}
	return dir
}

func getFile(t *testing.T, handler fasthttp.RequestHandler, target, coding string) *fasthttp.Response {
	ctx := new(fasthttp.RequestCtx)
	ctx.Request.SetRequestURI("http://a.test" + target)
	ctx.Request.Header.Set(fasthttp.HeaderAcceptEncoding, coding)
	handler(ctx)
	t.Cleanup(ctx.Response.Reset)
	return &ctx.Response
}

func TestFSStaysInsideItsRoot(t *testing.T) {
	top := writeFiles(t, t.TempDir(), map[string]string{"secret": "s", "root/a": "a", "root/.env": "e"})
	root := filepath.Join(top, "root")
	for name, c := range map[string]struct {
		fs      *fasthttp.FS
		refused []string
	}{
		"directory":  {&fasthttp.FS{Root: root}, []string{".env"}},
		"unconfined": {&fasthttp.FS{Root: root, AllowSymlinksOutsideRoot: true}, []string{".env"}},
		"in an FS":   {&fasthttp.FS{FS: os.DirFS(top), Root: "root"}, nil},
		"one file":   {&fasthttp.FS{Root: filepath.Join(root, "a")}, []string{"../.env", ".env"}},
	} {
		c.fs.PathRewrite = func(ctx *fasthttp.RequestCtx) []byte { return ctx.QueryArgs().Peek("name") }
		served := "a"
		if name == "one file" {
			served = ""
		}
		if body := getFile(t, c.fs.NewRequestHandler(), "/?name="+served, "").Body(); string(body) != "a" {
			t.Errorf("%s: got %q", name, body)
		}
		for _, path := range append(c.refused, "../secret", "/../../secret", "x/../../secret") {
			if status := getFile(t, c.fs.NewRequestHandler(), "/?name="+path, "").StatusCode(); status != fasthttp.StatusNotFound {
				t.Errorf("%s: %s gives %d", name, path, status)
			}
		}
	}
}

func TestFSFindsALateRootAndRedirectsOnItsOwnHost(t *testing.T) {
	root := filepath.Join(t.TempDir(), "late")
	handler := fasthttp.FSHandler(root, 0)
	if status := getFile(t, handler, "/b.test", "").StatusCode(); status != fasthttp.StatusNotFound {
		t.Errorf("without a root: %d", status)
	}
	writeFiles(t, root, map[string]string{"b.test/a": "a"})
	if location := getFile(t, handler, "//b.test?q", "").Header.Peek("Location"); string(location) != "http://a.test/b.test/?q" {
		t.Errorf("redirected to %q", location)
	}
}

func TestCompressedCopiesFollowTheFile(t *testing.T) {
	root := t.TempDir()
	handler := (&fasthttp.FS{Root: root, Compress: true, CompressBrotli: true, CacheDuration: time.Nanosecond}).NewRequestHandler()
	for _, size := range []int{10, 1000, 1001, 100 << 10, 5 << 20} {
		content := strings.Repeat("a", size)
		writeFiles(t, root, map[string]string{"a.txt": content})
		for _, coding := range []string{"gzip", "br", "gzip", "zstd"} {
			resp := getFile(t, handler, "/a.txt", coding)
			if size < 200 || coding == "zstd" {
				coding = ""
			}
			body, err := resp.BodyUncompressed()
			if err != nil || string(body) != content || string(resp.Header.ContentEncoding()) != coding {
				t.Errorf("%d bytes in %q: got %d in %q, %v", size, coding, len(body), resp.Header.ContentEncoding(), err)
			}
		}
	}
	if entries, _ := os.ReadDir(root); len(entries) != 1 {
		t.Errorf("the root holds %v", entries)
	}
}

func TestDecodingStopsAtItsLimit(t *testing.T) {
	encoded := fasthttp.AppendZstdBytes(nil, make([]byte, 1000))
	_, err := fasthttp.AppendUnzstdBytesWithLimit(nil, encoded, 999)
	expectErr(t, "999 bytes", err, fasthttp.ErrBodyTooLarge)
	if decoded, err := fasthttp.AppendUnzstdBytes([]byte{1}, encoded); len(decoded) != 1001 || err != nil {
		t.Errorf("%d bytes, %v", len(decoded), err)
	}
}

func TestAnIndexPageKeepsNamesAsText(t *testing.T) {
	root := writeFiles(t, t.TempDir(), map[string]string{"d/a&b #.txt": "a", "d/.env": "e"})
	page := string(getFile(t, fasthttp.FSHandler(root, 0), "/d/", "").Body())
	if !strings.Contains(page, `<a href="/d/a&amp;b%20%23.txt" class="file">a&amp;b #.txt</a>`) || strings.Contains(page, ".env") {
		t.Errorf("got %s", page)
	}
}

// lastModified waits until a file that has just been written has a date.
func lastModified(t *testing.T, handler fasthttp.RequestHandler, target string) string {
	for start := time.Now(); time.Since(start) < 30*time.Second; time.Sleep(20 * time.Millisecond) {
		if date := getFile(t, handler, target, "").Header.Peek("Last-Modified"); date != nil {
			return string(date)
		}
	}
	t.Fatal(target, " has no date")
	return ""
}

func TestACompressedCopyIsOfOneContent(t *testing.T) {
	root := t.TempDir()
	stamp := time.Date(1980, 1, 1, 0, 0, 0, 0, time.UTC)
	inMemory := fstest.MapFS{}
	for name, handler := range map[string]fasthttp.RequestHandler{
		"Root":    (&fasthttp.FS{Root: root, Compress: true}).NewRequestHandler(),
		"ServeFS": func(ctx *fasthttp.RequestCtx) { fasthttp.ServeFS(ctx, inMemory, "a.txt") },
	} {
		for _, letter := range []string{"a", "b"} {
			content := strings.Repeat(letter, 100<<10)
			writeFiles(t, root, map[string]string{"a.txt": content})
			expectErr(t, "Chtimes", os.Chtimes(root+"/a.txt", stamp, stamp), nil)
			inMemory["a.txt"] = &fstest.MapFile{Data: []byte(content), ModTime: stamp}
			if body, err := getFile(t, handler, "/a.txt", "gzip").BodyGunzip(); string(body) != content {
				t.Errorf("%s: got %.5q in place of %.5q, %v", name, body, content, err)
			}
		}
	}
}

func TestSpellingsOfOneCodingShareACopy(t *testing.T) {
	root := writeFiles(t, t.TempDir(), map[string]string{"a.txt": strings.Repeat("a", 100<<10)})
	handler := (&fasthttp.FS{Root: root, Compress: true}).NewRequestHandler()
	getFile(t, handler, "/a.txt", "gzip")
	kept := getFile(t, handler, "/a.txt", "gzip").Body()
	if body := getFile(t, handler, "/a.txt", "other, GZIP;q=0.123").Body(); &body[0] != &kept[0] {
		t.Error("the file was compressed again")
	}
}

func TestAFullSetOfCopiesIsNotReplacedAtWill(t *testing.T) {
	noise := make([]byte, 1<<20)
	tree := fstest.MapFS{}
	rand.Read(noise)
	content := []byte(hex.EncodeToString(noise)) // it shrinks back to over 1 MiB
	handler := (&fasthttp.FS{FS: tree, Compress: true}).NewRequestHandler()
	synctest.Test(t, func(t *testing.T) {
		isStreamed := func(i int) bool {
			name := strconv.Itoa(i) + ".txt"
			tree[name] = &fstest.MapFile{Data: content}
			return getFile(t, handler, "/"+name, "gzip").IsBodyStream()
		}
		copies := 0
		for copies < 40 && !isStreamed(copies) {
			copies++
		}
		if copies < 20 || copies > 32 {
			t.Errorf("%d copies were made", copies)
		}
		time.Sleep(time.Minute)
		if isStreamed(copies) {
			t.Error("the copies stay for ever")
		}
	})
}

// A range counts the plain bytes, and the compressed body has the same tag and date.
func TestNoRangeContinuesACompressedFile(t *testing.T) {
	text := strings.Repeat("a", 1000)
	root := writeFiles(t, t.TempDir(), map[string]string{"a.txt": text})
	expectErr(t, "Link", os.Link(root+"/a.txt", root+"/a.png"), nil) // so that the two have one date
	plain := fasthttp.FSHandler(root, 0)
	date := lastModified(t, plain, "/a.txt")
	expect := func(name string, handler fasthttp.RequestHandler, path, coding, condition string, want int) {
		ctx := new(fasthttp.RequestCtx)
		defer ctx.Response.Reset()
		ctx.Request.SetRequestURI(path)
		ctx.Request.Header.Set("Accept-Encoding", coding)
		ctx.Request.Header.Set("Range", "bytes=10-")
		field, value, _ := strings.Cut(condition, ": ")
		ctx.Request.Header.Set(field, value)
		ctx.Response.Header.Set("ETag", `"v"`)
		handler(ctx)
		if ctx.Response.StatusCode() != want {
			t.Errorf("%s, %s in %s, %s: got %d, want %d", name, path, coding, condition, ctx.Response.StatusCode(), want)
		}
	}
	for name, handler := range map[string]fasthttp.RequestHandler{
		"CompressHandler": fasthttp.CompressHandler(plain),
		"FS":              (&fasthttp.FS{Root: root, Compress: true, AcceptByteRange: true}).NewRequestHandler(),
		"ServeFile":       func(ctx *fasthttp.RequestCtx) { fasthttp.ServeFile(ctx, root+string(ctx.Path())) },
	} {
		expect(name, handler, "/a.txt", "gzip", "No-Condition: 1", 206)
		for _, condition := range []string{"If-Range: " + date, "If-Unmodified-Since: " + date, `If-Range: "v"`, `If-Match: "v"`} {
			expect(name, handler, "/a.txt", "gzip", condition, 200)
			expect(name, handler, "/a.txt", "identity", condition, 206)
			if name != "CompressHandler" { // which cannot know the type beforehand
				expect(name, handler, "/a.png", "gzip", condition, 206)
			}
		}
	}
}

func TestFSFindsNoFileByANameThatTheClientEndsWithASlash(t *testing.T) {
	root := writeFiles(t, t.TempDir(), map[string]string{"a": "a"})
	plain := (&fasthttp.FS{Root: root}).NewRequestHandler()
	rewriteTo := func(path string) fasthttp.RequestHandler {
		return (&fasthttp.FS{Root: root, PathRewrite: func(*fasthttp.RequestCtx) []byte { return []byte(path) }}).NewRequestHandler()
	}
	for name, c := range map[string]struct {
		handler fasthttp.RequestHandler
		target  string
		status  int
	}{
		"sent":               {plain, "/a/", 404},
		"sent and passed on": {rewriteTo("/a/"), "/a/", 404},
		"taken off":          {rewriteTo("/a"), "/a/", 200},
		"added":              {rewriteTo("/a/"), "/a", 200},
		"ServeFile":          {func(ctx *fasthttp.RequestCtx) { fasthttp.ServeFile(ctx, root+"/a") }, "/b/", 200},
	} {
		if got := getFile(t, c.handler, c.target, "").StatusCode(); got != c.status {
			t.Errorf("%s: got %d, want %d", name, got, c.status)
		}
	}
}

func TestFSLeavesPreconditionsToTheFrameworkUnlessTheyGuardARange(t *testing.T) {
	handler := fasthttp.FSHandler(writeFiles(t, t.TempDir(), map[string]string{"a": "abc"}), 0)
	for _, c := range []struct {
		method, field, value, byteRange string
		status                          int
	}{
		{"GET", "If-Match", `"other"`, "", 200},
		{"HEAD", "If-Unmodified-Since", "Thu, 02 Jan 2020 03:04:05 GMT", "", 200},
		{"POST", "If-None-Match", "*", "", 200},
		{"GET", "If-Match", `"other"`, "bytes=1-", 412},
		{"HEAD", "If-Match", "*", "bytes=1-", 206},
	} {
		var ctx fasthttp.RequestCtx
		header := &ctx.Request.Header
		header.SetRequestURI("/a")
		header.SetMethod(c.method)
		header.Set(c.field, c.value)
		if c.byteRange != "" {
			header.Set("Range", c.byteRange)
		}
		before := header.String()
		handler(&ctx)
		if ctx.Response.StatusCode() != c.status || header.String() != before {
			t.Errorf("%v: got %d, and the request is now %q", c, ctx.Response.StatusCode(), header)
		}
	}
}

func TestFSSendsOnlyASiblingThatIsUpToDateAndNoLeftover(t *testing.T) {
	original := strings.Repeat("original ", 100)
	packed := string(fasthttp.AppendGzipBytes(nil, []byte("sibling")))
	for _, c := range []struct {
		suffix string
		age    time.Duration
		want   string
	}{{".gz", -time.Hour, "sibling"}, {".gz", time.Hour, original}, {".fasthttp.gz", -time.Hour, original}} {
		now := time.Now().Add(-2 * time.Hour)
		handler := (&fasthttp.FS{Compress: true, CompressedFileSuffix: c.suffix, FS: fstest.MapFS{
			"a.txt":            {Data: []byte(original), ModTime: now},
			"a.txt" + c.suffix: {Data: []byte(packed), ModTime: now.Add(-c.age)},
		}}).NewRequestHandler()
		for range 2 {
			resp := getFile(t, handler, "/a.txt", "gzip")
			if body, err := resp.BodyGunzip(); string(body) != c.want || !strings.HasPrefix(string(resp.Header.ContentType()), "text/plain") {
				t.Errorf("%s, older by %v: got %.20q as %s, %v", c.suffix, c.age, body, resp.Header.ContentType(), err)
			}
		}
	}
}
