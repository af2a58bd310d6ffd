package static_test

import (
	"io"
	"net/http"
	"os"
	"runtime"
	"runtime/debug"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tinehttp/tine"
	"github.com/tinehttp/tine/internal/files"
	"github.com/tinehttp/tine/internal/poison"
	"github.com/tinehttp/tine/internal/race"
	"github.com/tinehttp/tine/static"
)

// These tests run on fake time, so a file that is asked for twice stays shared until they sleep.

func openBeneath(dir string) (count int) {
	for _, fd := range must(os.ReadDir("/proc/self/fd")) {
		path, _ := os.Readlink("/proc/self/fd/" + fd.Name())
		if strings.HasPrefix(path, dir+"/") {
			count++
		}
	}
	return count
}

func ask(site *static.Site, method, path string, fields ...string) *tine.Response {
	var ctx tine.RequestCtx
	ctx.Request.Header.SetMethod(method)
	ctx.Request.SetRequestURI(path)
	for _, field := range fields {
		name, value, _ := strings.Cut(field, ": ")
		ctx.Request.Header.Set(name, value)
	}
	site.Serve(&ctx)
	return &ctx.Response
}

// makePopular has the site share the descriptor of path.
func makePopular(t *testing.T, site *static.Site, dir, path string) {
	t.Helper()
	for range 3 {
		ask(site, http.MethodGet, path).Reset()
	}
	if openBeneath(dir) == 0 {
		t.Skip("this kernel or file system cannot open a file from its cache alone")
	}
}

// A copier is a destination without sendfile.
type copier struct{ strings.Builder }

func (*copier) ChargeBuffer(int)                              {}
func (*copier) SendFile(uintptr, int64, int64) (int64, error) { return 0, nil }

func TestLargeFileIsHandedOverAsAFileAndClosed(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(-1)) // the collector would close what leaks
	content := letters(large)
	dir := tree{"a": content, "a.gz": content, "small": "x"}.writeTo(t.TempDir())
	synctest.Test(t, func(t *testing.T) {
		site := must(static.New(static.Config{Dir: dir, Precompressed: true}))
		if got := string(ask(site, http.MethodGet, "/a", "Range: bytes=5-9").Body()); got != content[5:10] {
			t.Errorf("a wrapper would read %d bytes", len(got))
		}
		resp := ask(site, http.MethodGet, "/a", "Range: bytes=5-")
		var sent copier
		isFile, err := files.Transfer(&sent, resp.BodyStream(), large-5)
		if !isFile || err != nil || sent.String() != content[5:] {
			t.Errorf("a %T gave %d bytes, %v", resp.BodyStream(), sent.Len(), err)
		}
		resp.Reset()
		for _, method := range []string{http.MethodGet, http.MethodHead, http.MethodPut} {
			for _, field := range []string{"Range: bytes=0-1,4-5", "Range: bytes=x", "If-None-Match: *", `If-Match: "x"`, "Accept-Encoding: gzip"} {
				ask(site, method, "/a", field).Reset()
				ask(site, method, "/small", field).Reset()
			}
		}
		time.Sleep(time.Second)
	})
	if n := openBeneath(dir); n > 0 {
		t.Errorf("%d files are still open", n)
	}
	if entries := must(os.ReadDir(dir)); len(entries) != 3 {
		t.Errorf("the tree has become %v", entries)
	}
}

func TestAChangeToAPopularFileShowsAtOnce(t *testing.T) {
	first, second := release(1, large), release(2, large)
	relink := func(target, link string) {
		check(os.Remove(link))
		check(os.Symlink(target, link))
	}
	for name, c := range map[string]struct {
		change func(root string)
		want   string
	}{
		"written":   {func(root string) { write(root+"/1/a", second+"more", modified) }, second + "more"},
		"renamed":   {func(root string) { check(os.Rename(root+"/2/a", root+"/1/a")) }, second},
		"removed":   {func(root string) { check(os.Remove(root + "/1/a")) }, "Not Found\n"},
		"relinked":  {func(root string) { relink("2", root+"/current") }, second},
		"way out":   {func(root string) { relink("../outside", root+"/current") }, "Not Found\n"},
		"absolute":  {func(root string) { relink(root+"/2", root+"/current") }, "Not Found\n"},
		"directory": {func(root string) { check(os.Rename(root+"/1", root+"/0")); check(os.Rename(root+"/2", root+"/1")) }, second},
	} {
		t.Run(name, func(t *testing.T) {
			root := tree{"root/1/a": first, "root/2/a": second, "outside/a": second}.writeTo(t.TempDir()) + "/root"
			check(os.Symlink("1", root+"/current"))
			synctest.Test(t, func(t *testing.T) {
				defer time.Sleep(time.Second)
				site := must(static.New(static.Config{Dir: root}))
				makePopular(t, site, root, "/current/a")
				c.change(root)
				if got := string(ask(site, http.MethodGet, "/current/a").Body()); got != c.want {
					t.Errorf("got %d bytes, which are the old ones: %v", len(got), got == first)
				}
			})
		})
	}
}

// The file itself is unchanged here, so only the kernel's confinement can refuse it.
func TestAFileWhoseDirectoryHasLeftIsNotOpened(t *testing.T) {
	top := tree{"root/d/a": letters(large)}.writeTo(t.TempDir())
	synctest.Test(t, func(t *testing.T) {
		site := must(static.New(static.Config{Dir: top + "/root", MaxStale: time.Hour}))
		makePopular(t, site, top+"/root", "/d/a")
		check(os.Rename(top+"/root/d", top+"/d"))
		check(os.Symlink("../d", top+"/root/d"))
		must(os.Stat(top + "/root/d/a")) // brings the path into the cache
		time.Sleep(time.Second)
		ask(site, http.MethodGet, "/d/a").Reset()
		if status := ask(site, http.MethodGet, "/d/a").StatusCode(); status != 404 {
			t.Errorf("status %d", status)
		}
	})
}

func TestAResponseOutlastsTheSharingAndOtherResponses(t *testing.T) {
	content := letters(large)
	dir := tree{"a": content}.writeTo(t.TempDir())
	synctest.Test(t, func(t *testing.T) {
		site := must(static.New(static.Config{Dir: dir}))
		makePopular(t, site, dir, "/a")
		slow := ask(site, http.MethodGet, "/a")
		closedTwice := ask(site, http.MethodGet, "/a")
		closedTwice.BodyStream().(io.Closer).Close()
		closedTwice.Reset()
		time.Sleep(time.Second)
		if got := string(slow.Body()); got != content {
			t.Errorf("read %.40q", got)
		}
	})
	if n := openBeneath(dir); n > 0 {
		t.Errorf("%d files are still open", n)
	}
}

func TestFewDescriptorsAreShared(t *testing.T) {
	dir := t.TempDir()
	write(dir+"/0", letters(large), modified)
	for i := 1; i < 100; i++ {
		check(os.Link(dir+"/0", dir+"/"+strconv.Itoa(i)))
	}
	synctest.Test(t, func(t *testing.T) {
		defer time.Sleep(time.Second)
		site := must(static.New(static.Config{Dir: dir}))
		for i := range 100 {
			makePopular(t, site, dir, "/"+strconv.Itoa(i))
		}
		if n := openBeneath(dir); n > 64 {
			t.Errorf("%d files are open", n)
		}
	})
}

func TestAForgottenResponseLetsGoOfItsFile(t *testing.T) {
	dir := tree{"a": letters(large)}.writeTo(t.TempDir())
	ask(must(static.New(static.Config{Dir: dir})), http.MethodGet, "/a")
	for start := time.Now(); openBeneath(dir) > 0; runtime.GC() {
		if time.Since(start) > 30*time.Second {
			t.Fatal("the file is still open")
		}
	}
}

func TestAPopularFileTakesOneAllocation(t *testing.T) {
	if race.Enabled || poison.Enabled {
		t.Skip("pools drop items under the race detector and in the check mode")
	}
	dir := tree{"a": letters(large)}.writeTo(t.TempDir())
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(100 * 365 * 24 * time.Hour) // past the second in which the file was written
		defer time.Sleep(time.Second)
		site := must(static.New(static.Config{Dir: dir}))
		makePopular(t, site, dir, "/a")
		var ctx tine.RequestCtx
		ctx.Request.SetRequestURI("/a")
		allocations := testing.AllocsPerRun(100, func() {
			site.Serve(&ctx)
			ctx.Response.Reset()
		})
		if allocations > 1 {
			t.Errorf("%v allocations", allocations)
		}
	})
}
