package static_test

import (
	"fmt"
	"io/fs"
	"os"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/fstest"
	"testing/synctest"
	"time"

	"github.com/tinehttp/tine"
	"github.com/tinehttp/tine/internal/poison"
	"github.com/tinehttp/tine/internal/race"
	"github.com/tinehttp/tine/static"
)

// fetch needs no socket, and so works under a made-up clock.
func fetch(site *static.Site, path string) string {
	var ctx tine.RequestCtx
	ctx.Request.SetRequestURI(path)
	site.Serve(&ctx)
	return string(ctx.Response.Body())
}

func TestStalenessIsBounded(t *testing.T) {
	dir := t.TempDir()
	synctest.Test(t, func(t *testing.T) {
		tree{"a": "one"}.writeTo(dir)
		site := must(static.New(static.Config{Dir: dir}))
		for _, step := range []struct {
			write string
			wait  time.Duration
			want  string
		}{
			{"one", 0, "one"},
			{"longer", static.DefaultMaxStale - 1, "one"},
			{"longer", 1, "longer"},
			{"LONGER", static.DefaultMaxStale, "LONGER"}, // the same size and time
		} {
			tree{"a": step.write}.writeTo(dir)
			time.Sleep(step.wait)
			if got := fetch(site, "/a"); got != step.want {
				t.Errorf("%+v: got %q", step, got)
			}
		}
	})
}

func TestRewrittenFileComesFromOneVersion(t *testing.T) {
	dir := tree{"small": "one", "large": letters(large)}.writeTo(t.TempDir())
	cached := serve(t, static.Config{Dir: dir, MaxStale: time.Hour})
	uncached := []server{serve(t, static.Config{Dir: dir, MaxStale: -1}), serve(t, static.Config{Dir: dir, CacheSize: -1})}
	cached.get("/small").expect(t, 200, "one")
	for _, content := range []string{letters(large + 1), letters(large - 1), "tiny", letters(2 * large)} {
		before := cached.get("/large").header.Get("ETag")
		tree{"small": content, "large": content}.writeTo(dir)
		cached.get("/small").expect(t, 200, "one", "Content-Length: 3")
		cached.get("/large", "If-None-Match: "+before).expect(t, 200, content) // a large file is never stale
		for _, s := range uncached {
			s.get("/small").expect(t, 200, content)
		}
	}
	check(os.Remove(dir + "/large"))
	cached.get("/large").expect(t, 404, "")
	cached.get("/new").expect(t, 404, "")
	tree{"new": "new"}.writeTo(dir)
	cached.get("/new").expect(t, 200, "new")
}

// A readHook is a file that calls before ahead of each read.
type readHook struct {
	fs.File
	before func()
}

func (f readHook) Read(p []byte) (int, error) {
	f.before()
	return f.File.Read(p)
}

func TestFileThatChangesDuringTheReadIsReadAgain(t *testing.T) {
	dir := tree{"a": "old"}.writeTo(t.TempDir())
	rewrite := sync.OnceFunc(func() { tree{"a": "much newer"}.writeTo(dir) })
	s := serve(t, static.Config{FS: fsFunc(func(name string) (fs.File, error) {
		return readHook{must(os.DirFS(dir).Open(name)), rewrite}, nil
	})})
	s.get("/a").expect(t, 200, "much newer")
}

func TestCacheIsBounded(t *testing.T) {
	const fileSize, room = 10 << 10, 1 << 20
	content := fstest.MapFS{"a": {Data: make([]byte, fileSize)}}
	var opens int
	site := must(static.New(static.Config{MaxStale: time.Hour, CacheSize: room, FS: fsFunc(func(string) (fs.File, error) {
		opens++
		return content.Open("a")
	})}))
	heap := func() int {
		var stats runtime.MemStats
		runtime.GC()
		runtime.GC() // the first leaves what is in pools
		runtime.ReadMemStats(&stats)
		return int(stats.HeapAlloc)
	}
	before := heap()
	for i := range 10 * room / fileSize {
		fetch(site, fmt.Sprint("/", i))
	}
	if grown := heap() - before; grown > room*5/4 {
		t.Errorf("a cache of %d bytes holds %d", room, grown)
	}
	fetch(site, "/newest")
	opens = 0
	if len(fetch(site, "/newest")) != fileSize || opens > 0 {
		t.Errorf("a full cache took no new file: %d opens", opens)
	}
}

func TestCachedFileCostsNothing(t *testing.T) {
	if race.Enabled || poison.Enabled {
		t.Skip("pools drop items under the race detector and in the check mode")
	}
	var opens int
	content := fstest.MapFS{"d/index.html": {Data: make([]byte, 1024), ModTime: modified}, "d/index.html.gz": {ModTime: modified}}
	site := must(static.New(static.Config{MaxStale: time.Hour, Prefix: "/p", Precompressed: true, CacheControl: "no-cache", FS: fsFunc(func(name string) (fs.File, error) {
		opens++
		return content.Open(name)
	})}))
	for field, status := range map[string]int{
		"Accept: */*": 200, "Accept-Encoding: br, gzip;q=0.5": 200, `If-None-Match: "a", *`: 304, "If-Modified-Since: Wed, 06 May 2020 07:08:09 GMT": 200,
	} {
		var ctx tine.RequestCtx
		name, value, _ := strings.Cut(field, ": ")
		ctx.Request.Header.Set(name, value)
		ctx.Request.SetRequestURI("/p/d/")
		site.Serve(&ctx)
		opens = 0
		allocations := testing.AllocsPerRun(100, func() {
			ctx.Response.Reset()
			site.Serve(&ctx)
		})
		if allocations > 0 || opens > 0 || ctx.Response.StatusCode() != status {
			t.Errorf("%s: %v allocations, %d opens, status %d", field, allocations, opens, ctx.Response.StatusCode())
		}
	}
}

func TestSlowFileSystemHoldsNobodyElse(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1)) // so that all share one loop
	content := fstest.MapFS{"open": {Data: []byte("slow")}, "small": {Data: []byte("slow")}, "large": {Data: []byte(letters(large))}, "quick": {Data: []byte("quick")}}
	var released atomic.Bool
	stuck := make(chan struct{})
	release := make(chan struct{})
	wait := func() {
		if !released.Load() {
			stuck <- struct{}{}
			<-release
		}
	}
	s := serve(t, static.Config{FS: fsFunc(func(name string) (fs.File, error) {
		switch name {
		case "open":
			wait()
		case "small", "large":
			return readHook{must(content.Open(name)), wait}, nil
		}
		return content.Open(name)
	})})
	var slow sync.WaitGroup
	for _, name := range []string{"open", "small", "large"} {
		slow.Go(func() { s.get("/"+name).expect(t, 200, string(content[name].Data)) })
		<-stuck
		s.get("/quick").expect(t, 200, "quick")
		s.get("/missing").expect(t, 404, "")
	}
	released.Store(true)
	close(release)
	slow.Wait()
}

func TestCallersShareOneSite(t *testing.T) {
	files := tree{"small": letters(100), "large": letters(large)}
	s := serve(t, static.Config{Dir: files.writeTo(t.TempDir()), MaxStale: time.Millisecond})
	var callers sync.WaitGroup
	for i := range 8 {
		callers.Go(func() {
			for range 10 {
				for name, content := range files {
					s.get("/"+name, fmt.Sprintf("Range: bytes=%d-50", i)).expect(t, 206, content[i:51])
					s.get("/"+name, "Range: bytes=0-1,5-6").expect(t, 206, "")
				}
			}
		})
	}
	callers.Wait()
}

func TestRequestsForOneNameShareALookup(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var opens atomic.Int32
		release := make(chan struct{})
		content := fstest.MapFS{"a": {Data: []byte("a")}}
		site := must(static.New(static.Config{FS: fsFunc(func(name string) (fs.File, error) {
			opens.Add(1)
			<-release
			return content.Open(name)
		})}))
		for range 50 {
			go func() {
				if got := fetch(site, "/a"); got != "a" {
					t.Errorf("got %q", got)
				}
			}()
		}
		synctest.Wait()
		if opens.Load() != 1 {
			t.Errorf("%d at once", opens.Load())
		}
		close(release)
	})
}

func TestUnsentListingsAreBounded(t *testing.T) {
	page := make([]byte, 20<<20)
	site := must(static.New(static.Config{FS: fstest.MapFS{"d/a": {}}, Listing: true, ListingPage: func(ctx *tine.RequestCtx, names []string) {
		if names[0] == "../" {
			ctx.SetBody(page)
		}
	}}))
	list := func(path string, status int) *tine.Response {
		ctx := new(tine.RequestCtx)
		ctx.Request.SetRequestURI(path)
		site.Serve(ctx)
		if ctx.Response.StatusCode() != status {
			t.Fatalf("%s: got %d, want %d", path, ctx.Response.StatusCode(), status)
		}
		return &ctx.Response
	}
	first := list("/d/", 200)
	list("/d/", 200)
	list("/d/", 503)
	list("/", 200)
	if n := len(first.Body()); n != len(page) {
		t.Errorf("the page has %d bytes", n)
	}
	list("/d/", 200)
}

// Each listing holds all the entries of its directory.
func TestFewListingsAreMadeAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var reading atomic.Int32
		release := make(chan struct{})
		site := must(static.New(static.Config{Listing: true, FS: dirHook{fstest.MapFS{"a": {}}, func() {
			reading.Add(1)
			<-release
		}}}))
		for range 50 {
			go func() {
				var ctx tine.RequestCtx
				site.Serve(&ctx)
				if !strings.Contains(string(ctx.Response.Body()), "./a") {
					t.Errorf("got %q", ctx.Response.Body())
				}
			}()
		}
		synctest.Wait()
		if reading.Load() != 4 {
			t.Errorf("%d at once", reading.Load())
		}
		close(release)
	})
}

type dirHook struct {
	fstest.MapFS
	hook func()
}

func (d dirHook) ReadDir(name string) ([]fs.DirEntry, error) {
	d.hook()
	return d.MapFS.ReadDir(name)
}
