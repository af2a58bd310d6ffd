package static_test

import (
	"archive/zip"
	"bytes"
	"compress/gzip"
	"io/fs"
	"net/http"
	"os"
	"strconv"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/tinehttp/tine"
	"github.com/tinehttp/tine/static"
)

// stamps are times that build tools and copies give to files.
var stamps = []time.Time{{}, time.Unix(0, 0), time.Date(1980, 1, 1, 0, 0, 0, 0, time.UTC), modified, time.Now().Add(time.Hour)}

// release returns a content that differs from that of another release in its middle byte.
func release(n, size int) string {
	return strings.Repeat("a", size/2) + strconv.Itoa(n) + strings.Repeat("a", size-size/2-1)
}

// write leaves the time to the kernel if stamp is zero.
func write(path, content string, stamp time.Time) {
	check(os.WriteFile(path, []byte(content), 0o644))
	check(os.Chtimes(path, stamp, stamp))
}

// expectChanged checks that no validator of an earlier answer holds for the file now.
func (s server) expectChanged(t *testing.T, target string, earlier answer) {
	t.Helper()
	expect := func(status int, fields ...string) {
		t.Helper()
		if got := s.get(target, fields...).status; got != status {
			t.Errorf("%s with %q: got %d, want %d", target, fields, got, status)
		}
	}
	const rest = "Range: bytes=1-"
	tag := earlier.header.Get("ETag")
	if tag == "" {
		t.Errorf("%s had no ETag", target)
	}
	expect(200, "If-None-Match: "+tag)
	expect(412, "If-Match: "+tag)
	expect(200, rest, "If-Range: "+tag)
	if date := earlier.header.Get("Last-Modified"); date != "" {
		expect(200, "If-Modified-Since: "+date)
		expect(200, rest, "If-Range: "+date)
		if s.get(target, rest, "If-Unmodified-Since: "+date).status == 206 {
			t.Errorf("%s: a range under the date of another version", target)
		}
	}
}

func serversOf(t *testing.T, dir string) map[string]server {
	return map[string]server{
		"Dir":      serve(t, static.Config{Dir: dir, MaxStale: -1}),
		"DirFS":    serve(t, static.Config{FS: os.DirFS(dir), MaxStale: -1}),
		"SendFile": serveFunc(t, func(ctx *tine.RequestCtx) { ctx.SendFile(dir + string(ctx.Path())) }),
	}
}

func TestChangedContentKeepsNoValidator(t *testing.T) {
	t.Parallel() // it waits for dates
	dir := t.TempDir()
	sizes := map[string]int{}
	times := map[string]time.Time{}
	for i, stamp := range stamps {
		for _, size := range []int{100, large, 1<<20 + 1} {
			if size > large && i > 1 { // one file with the kernel's time and one with a stamp will do
				continue
			}
			name := "/" + strconv.Itoa(i) + "-" + strconv.Itoa(size)
			sizes[name] = size
			times[name] = stamp
		}
	}
	servers := serversOf(t, dir)
	earlier := map[string][]answer{}
	ask := func(name string) { earlier[name] = append(earlier[name], servers["Dir"].do(http.MethodHead, name)) }
	for name, size := range sizes { // two versions within a second, written in place
		write(dir+name, release(1, size), times[name])
		ask(name)
		write(dir+name, release(2, size), times[name])
	}
	for name, size := range sizes { // one that has had its date, replaced by renaming
		date := servers["Dir"].date(name)
		servers["Dir"].expectChanged(t, name, earlier[name][0])
		ask(name)
		for _, s := range servers {
			s.get(name, "If-Modified-Since: "+date.Format(http.TimeFormat)).expect(t, 304, "")
			s.get(name, "If-None-Match: "+earlier[name][1].header.Get("ETag")).expect(t, 304, "")
		}
		write(dir+"/new", release(3, size), times[name])
		check(os.Rename(dir+"/new", dir+name))
		for _, s := range servers {
			s.expectChanged(t, name, earlier[name][1])
		}
	}
	for name := range sizes {
		servers["Dir"].date(name)
		servers["SendFile"].expectChanged(t, name, earlier[name][1])
	}
}

func TestAFileTooLargeToReadKeepsNoValidator(t *testing.T) {
	dir := t.TempDir()
	s := serve(t, static.Config{Dir: dir, MaxStale: time.Hour})
	tag := func(content string) string {
		write(dir+"/a", content, time.Time{})
		check(os.Truncate(dir+"/a", 1<<30))
		check(os.Chtimes(dir+"/a", modified, modified))
		return s.do(http.MethodHead, "/a").header.Get("ETag")
	}
	if first, second := tag("1"), tag("2"); first == second || second == "" {
		t.Errorf("the tags are %q and %q", first, second)
	}
}

// The releases are made in one second, and no file changes when the link moves.
func TestMovingALinkChangesTheValidators(t *testing.T) {
	t.Parallel() // it waits for dates
	top := tree{"1/a": "one", "2/a": "two"}.writeTo(t.TempDir())
	deploy := func(name string) {
		if err := os.Symlink(name, top+"/next"); err != nil {
			t.Skip(err)
		}
		check(os.Rename(top+"/next", top+"/current"))
	}
	deploy("1")
	servers := serversOf(t, top+"/current")
	servers["Dir"].date("/a")
	for _, name := range []string{"2", "1"} {
		earlier := servers["Dir"].get("/a")
		deploy(name)
		for _, s := range servers {
			s.date("/a")
			s.expectChanged(t, "/a", earlier)
		}
	}
}

func zipped(content string, stamp time.Time) fs.FS {
	var archive bytes.Buffer
	w := zip.NewWriter(&archive)
	must(must(w.CreateHeader(&zip.FileHeader{Name: "a", Modified: stamp})).Write([]byte(content)))
	check(w.Close())
	return must(zip.NewReader(bytes.NewReader(archive.Bytes()), int64(archive.Len())))
}

func inMemory(content string, stamp time.Time) fs.FS {
	return fstest.MapFS{"a": {Data: []byte(content), ModTime: stamp}}
}

func TestReplicasAgreeAndReleasesDiffer(t *testing.T) {
	for name, treeOf := range map[string]func(content string, stamp time.Time) fs.FS{
		"memory": inMemory,
		"zip":    zipped,
		"disk": func(content string, stamp time.Time) fs.FS {
			dir := t.TempDir()
			write(dir+"/a", content, stamp)
			return os.DirFS(dir)
		},
		"no seeking": func(content string, stamp time.Time) fs.FS {
			return fsFunc(func(name string) (fs.File, error) {
				return readHook{must(inMemory(content, stamp).Open(name)), func() {}}, nil
			})
		},
	} {
		t.Run(name, func(t *testing.T) {
			for _, size := range []int{100, 1<<20 + 1} {
				replica := func(n int, stamp time.Time) server {
					return serve(t, static.Config{FS: treeOf(release(n, size), stamp)})
				}
				first := replica(1, modified).get("/a")
				first.expect(t, 200, release(1, size))
				replica(1, stamps[2]).get("/a", "If-None-Match: "+first.header.Get("ETag")).expect(t, 304, "")
				replica(2, modified).expectChanged(t, "/a", first)
			}
		})
	}
}

func gzipped(content string) string {
	var packed strings.Builder
	w := gzip.NewWriter(&packed)
	must(w.Write([]byte(content)))
	check(w.Close())
	return packed.String()
}

func TestASiblingOfAnEarlierVersionIsIgnored(t *testing.T) {
	for _, size := range []int{100, large} {
		packed := gzipped(release(1, size))
		dir := tree{"a.gz": packed}.writeTo(t.TempDir())
		for n, coding := range []string{"", "gzip"} {
			content := release(n, size)
			tree{"a": content}.writeTo(dir)
			memory := fstest.MapFS{"a": {Data: []byte(content)}, "a.gz": {Data: []byte(packed)}}
			for _, fsys := range []fs.FS{os.DirFS(dir), memory} {
				serve(t, static.Config{FS: fsys, Precompressed: true}).get("/a", "Accept-Encoding: gzip").expect(t, 200, "", "Content-Encoding: "+coding)
			}
		}
	}
}

func TestAChangedFileIsNotReadForEachRequest(t *testing.T) {
	memory := fstest.MapFS{"a": {Data: []byte(release(1, large))}}
	reads := 0
	site := must(static.New(static.Config{MaxStale: time.Hour, FS: fsFunc(func(name string) (fs.File, error) {
		return readHook{must(memory.Open(name)), func() { reads++ }}, nil
	})}))
	tag := func() string {
		var ctx tine.RequestCtx
		ctx.Request.SetRequestURI("/a")
		site.Serve(&ctx)
		defer ctx.Response.Reset() // with its body unread
		return string(ctx.Response.Header.Peek("ETag"))
	}
	first := tag()
	memory["a"] = &fstest.MapFile{Data: []byte(release(2, large)), ModTime: modified}
	second := tag()
	tag()
	reads = 0
	if later := tag(); later != second || later == first || reads > 0 {
		t.Errorf("the tags are %s, %s and %s, and the last took %d reads", first, second, later, reads)
	}
}
