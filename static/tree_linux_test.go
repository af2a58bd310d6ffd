package static_test

import (
	"html"
	"net/url"
	"os"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/tinehttp/tine/static"
)

var links = regexp.MustCompile(`(?m)^<li><a href="([^"<>]*)">[^"<>\n]*</a>$`)

func TestAnyNameIsServedAndListed(t *testing.T) {
	files := tree{}
	for _, name := range []string{
		"a?b", "a#b", "100%", "%41", "%2e%2e", `a\b`, `\x`, "a\nb", "a\r\nSet-Cookie: x", "caf\xe9", "\xff\xfe/\x80", "日本語", "a+b c ",
		"a:b", "javascript:alert(1)", `"><script>alert(1)<`, "a&amp;b", "a;b", "a..b", "a~1", "gpj.\u202eexe", strings.Repeat("n", 255),
	} {
		files[name] = name
	}
	s := serve(t, static.Config{Dir: files.writeTo(t.TempDir()), Listing: true})
	var visit func(dir string)
	visit = func(dir string) {
		page := s.get(dir)
		page.expect(t, 200, "", "Content-Type: text/html; charset=utf-8")
		if strings.Contains(page.body, "<script") || strings.Contains(page.body, "\u202e") || strings.ToValidUTF8(page.body, "") != page.body {
			t.Errorf("a name is not text in %q", page.body)
		}
		for _, link := range links.FindAllStringSubmatch(page.body, -1) {
			target := must(must(url.Parse(dir)).Parse(html.UnescapeString(link[1])))
			if name := target.Path[1:]; strings.HasSuffix(name, "/") {
				visit(target.EscapedPath())
			} else if name != "" {
				s.get(target.EscapedPath()).expect(t, 200, name)
				delete(files, name)
			}
		}
	}
	visit("/")
	if len(files) > 0 {
		t.Errorf("no link led to %q", files)
	}
	s.get("/a+b%20c%20").expect(t, 200, "a+b c ")
}

func TestOnlyFilesInsideTheRootAreReached(t *testing.T) {
	outer := tree{"secret": "secret", "private/index.html": "secret", "www/a": "a", "www/d/b": "b"}.writeTo(t.TempDir())
	dir := outer + "/www"
	for link, target := range map[string]string{
		"inside": "d/../a", "folder": "d", "up": "../secret", "absolute": outer + "/secret", "out": "../private",
		"loop": "loop", "dangling": "nothing", "d/index.html": "../../secret", "a.gz": "../secret",
	} {
		check(os.Symlink(target, dir+"/"+link))
	}
	check(syscall.Mkfifo(dir+"/fifo", 0o644))
	check(syscall.Mknod(dir+"/socket", syscall.S_IFSOCK|0o644, 0))
	s := serve(t, static.Config{Dir: dir, Listing: true, Precompressed: true})
	s.get("/inside").expect(t, 200, "a")
	s.get("/folder/b").expect(t, 200, "b")
	s.get("/a", "Accept-Encoding: gzip").expect(t, 200, "a")
	for _, path := range []string{
		"/up", "/absolute", "/out", "/out/", "/out/index.html", "/loop", "/dangling", "/d/index.html", "/fifo", "/socket",
		"/../secret", "/..%5csecret", "/%252e%252e/secret", "/" + outer + "/secret",
	} {
		s.get(path).expect(t, 404, "Not Found\n")
	}
	for _, path := range []string{"/%2e%2e/secret", "/d/..%2f..%2fsecret"} {
		s.get(path).expect(t, 400, "")
	}
	for path, want := range map[string]string{"/": "./a ./d/ ./folder/ ./inside ", "/d/": "./../ ./b "} {
		got := ""
		for _, link := range links.FindAllStringSubmatch(s.get(path).body, -1) {
			got += link[1] + " "
		}
		if got != want {
			t.Errorf("%s lists %q, want %q", path, got, want)
		}
	}
	serve(t, static.Config{FS: os.DirFS(dir)}).get("/fifo").expect(t, 404, "")
}

func TestRootMayBeReplaced(t *testing.T) {
	outer := tree{"v1/a": "one", "v2/a": "two"}.writeTo(t.TempDir())
	check(os.Symlink("v1", outer+"/current"))
	s := serve(t, static.Config{Dir: outer + "/current", MaxStale: -1})
	s.get("/a").expect(t, 200, "one")
	check(os.Symlink("v2", outer+"/next"))
	check(os.Rename(outer+"/next", outer+"/current"))
	s.get("/a").expect(t, 200, "two")
	check(os.RemoveAll(outer + "/v2"))
	s.get("/a").expect(t, 404, "")
	tree{"v2/a": "rebuilt"}.writeTo(outer)
	s.get("/a").expect(t, 200, "rebuilt")

	s = serve(t, static.Config{Dir: outer + "/current", MaxStale: time.Hour})
	for _, content := range []string{letters(large), letters(large + 1)} {
		check(os.RemoveAll(outer + "/v2"))
		tree{"v2/a": content}.writeTo(outer)
		s.get("/a").expect(t, 200, content)
	}
}
