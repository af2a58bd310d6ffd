package static_test

import (
	"errors"
	"fmt"
	"io"
	"mime"
	"mime/multipart"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/tinehttp/tine/static"
)

// requests have their fields apart by bars. TAG is the file's ETag, THEN its time,
// SIZE its size and LAST one less. A status is given where tine differs
// from http.FileServer.
var requests = []struct {
	fields string
	ours   int
}{
	{fields: ""},
	{fields: "If-None-Match: TAG"},
	{fields: "If-None-Match: W/TAG"},
	{fields: `If-None-Match: "a,b" , ,TAG`},
	{fields: `If-None-Match: "other"`},
	{fields: "If-None-Match: *"},
	{fields: "If-None-Match: unquoted"},
	{fields: `If-None-Match: "open`},
	{fields: `If-None-Match: "other"|If-Modified-Since: THEN`},
	{fields: "If-None-Match: TAG|If-Modified-Since: BEFORE"},
	{fields: "If-None-Match: TAG|Range: bytes=0-1"},
	{fields: "If-Modified-Since: THEN"},
	{fields: "If-Modified-Since: BEFORE"},
	{fields: "If-Modified-Since: Fri, 01 Jan 2500 00:00:00 GMT"},
	{fields: "If-Modified-Since: OBSOLETE"},
	{fields: "If-Modified-Since: ASCTIME"},
	{fields: "If-Modified-Since: yesterday"},
	{fields: "If-Match: TAG"},
	{fields: "If-Match: W/TAG"},
	{fields: `If-Match: "other", TAG`},
	{fields: `If-Match: "other"`},
	{fields: "If-Match: *"},
	{fields: "If-Match: TAG|If-Unmodified-Since: BEFORE"},
	{fields: "If-Match: TAG|If-None-Match: TAG"},
	{fields: `If-Match: "other"|If-None-Match: TAG`},
	{fields: `If-Match: "other"|Range: bytes=0-1`},
	{fields: "If-Unmodified-Since: THEN"},
	{fields: "If-Unmodified-Since: BEFORE"},
	{fields: "If-Unmodified-Since: never"},
	{fields: "Range: bytes=0-0"},
	{fields: "Range: bytes=0-"},
	{fields: "Range: bytes=10-19"},
	{fields: "Range: bytes=90-SIZE"},
	{fields: "Range: bytes=LAST-"},
	{fields: "Range: bytes=SIZE-"},
	{fields: "Range: bytes=-5"},
	{fields: "Range: bytes=-9999999"},
	{fields: "Range: bytes= 1 - 2 ,"},
	{fields: "Range: bytes="},
	{fields: "Range: bytes=0-1,50-59,-3"},
	{fields: "Range: bytes=50-,0-1"},
	{fields: "Range: bytes=0-1,SIZE-"},
	{fields: "Range: bytes=0-,0-,0-"},
	{fields: "Range: bytes=5-4"},
	{fields: "Range: bytes=5"},
	{fields: "Range: bytes=-"},
	{fields: "Range: bytes=--5"},
	{fields: "Range: bytes=a-b"},
	{fields: "Range: bytes=0-1,x"},
	{fields: "Range: bytes=99999999999999999999-"},
	{fields: "Range: bytes=3-4|If-Range: TAG"},
	{fields: "Range: bytes=3-4|If-Range: W/TAG"},
	{fields: `Range: bytes=3-4|If-Range: "other"`},
	{fields: "Range: bytes=3-4|If-Range: THEN"},
	{fields: "Range: bytes=3-4|If-Range: BEFORE"},
	{fields: "Range: bytes=3-4|If-Range: AFTER"},
	{fields: `Range: bytes=SIZE-|If-Range: "other"`},
	{fields: "If-Range: TAG"},

	{`If-None-Match: "other"|If-None-Match: TAG`, 304}, // 5.3: the lines of a field are one list
	{"If-None-Match: |If-None-Match: TAG", 304},
	{"If-None-Match: |If-Modified-Since: THEN", 200},               // 13.1.3: even an empty list overrides a date
	{"If-Match: ", 412},                                            // 13.1.1: it lists no match
	{"If-Modified-Since: THEN|If-Modified-Since: BEFORE", 200},     // 13.1.3: a list of dates is ignored
	{"If-Unmodified-Since: BEFORE|If-Unmodified-Since: THEN", 200}, // 13.1.4
	{"Range: bytes=3-4|If-Range: ", 200},                           // 13.1.5: only an exact match allows a range
	{`Range: bytes=3-4|If-Range: TAG|If-Range: "other"`, 200},
	{"Range: BYTES=0-1", 206},                    // 14.1: a unit has no case
	{"Range: lines=0-1", 200},                    // 14.2: an unknown unit is ignored
	{"Range: bytes=1-99999999999999999999", 206}, // 14.1.1: large numbers must not overflow
	{"If-Modified-Since: AFTER", 200},            // the date of a release that was rolled back
	{"Range: bytes=3-4|If-Unmodified-Since: AFTER", 200},
	{"Range: bytes=3-4|If-Unmodified-Since: THEN", 206},
	{"Range: bytes=-0", 416}, // 14.1.2: an empty suffix is unsatisfiable
}

func TestAnswersAsFileServerDoes(t *testing.T) {
	t.Parallel() // it waits for dates
	files := tree{"small.txt": letters(100), "large.txt": letters(large)}
	dir := files.writeTo(t.TempDir())
	inMemory := fstest.MapFS{}
	for name, content := range files {
		inMemory[name] = &fstest.MapFile{Data: []byte(content), ModTime: modified}
	}
	for name, content := range files {
		onDisk := serve(t, static.Config{Dir: dir})
		date := onDisk.date("/" + name)
		t.Run("Dir "+name, func(t *testing.T) { compare(t, onDisk, name, content, date) })
		t.Run("FS "+name, func(t *testing.T) { compare(t, serve(t, static.Config{FS: inMemory}), name, content, time.Time{}) })
	}
}

// compare takes a zero changed for a file without a date.
func compare(t *testing.T, ours server, name, content string, changed time.Time) {
	path := "/" + name
	size := len(content)
	tag := ours.get(path).header.Get("ETag")
	peer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("ETag", tag) // it makes none, but honours one
		http.FileServerFS(fstest.MapFS{name: {Data: []byte(content), ModTime: changed}}).ServeHTTP(w, r)
	}))
	defer peer.Close()
	date := func(d time.Duration) string { return changed.Add(d).Format(http.TimeFormat) }
	filler := strings.NewReplacer("TAG", tag, "THEN", date(0), "BEFORE", date(-time.Second), "AFTER", date(time.Second),
		"OBSOLETE", changed.Format("Monday, 02-Jan-06 15:04:05 GMT"), "ASCTIME", changed.Format(time.ANSIC),
		"SIZE", strconv.Itoa(size), "LAST", strconv.Itoa(size-1))
	for _, r := range requests {
		if changed.IsZero() && r.ours == 206 && strings.Contains(r.fields, "THEN") {
			r.ours = 200
		}
		fields := strings.FieldsFunc(filler.Replace(r.fields), func(c rune) bool { return c == '|' })
		for _, method := range []string{http.MethodGet, http.MethodHead} {
			got := ours.do(method, path, fields...)
			if others := slices.DeleteFunc(slices.Clone(fields), isRange); method == http.MethodHead && len(others) < len(fields) {
				if want := ours.do(method, path, others...); gist(got) != gist(want) { // 14.2: only GET has ranges
					t.Errorf("HEAD %s:\n got %.200s\nwant %.200s", r.fields, gist(got), gist(want))
				}
			} else if r.ours != 0 {
				if got.status != r.ours {
					t.Errorf("%s %s: status %d, want %d", method, r.fields, got.status, r.ours)
				}
			} else if want := server(peer.URL).do(method, path, fields...); gist(got) != gist(want) {
				t.Errorf("%s %s:\n got %.200s\nwant %.200s", method, r.fields, gist(got), gist(want))
			}
		}
	}
}

func isRange(field string) bool { return strings.HasPrefix(field, "Range:") }

// gist leaves out what servers may choose: the words of an error, and a boundary.
func gist(a answer) string {
	if a.status >= 400 {
		return strconv.Itoa(a.status)
	}
	text := fmt.Sprintln(a.status, a.header["Etag"], a.header["Content-Range"])
	if a.status == http.StatusNotModified {
		return text + fmt.Sprintln(a.header["Content-Type"], a.body)
	}
	mediaType, parameters, _ := mime.ParseMediaType(a.header.Get("Content-Type"))
	text += fmt.Sprintln(mediaType, a.header["Last-Modified"], a.header["Accept-Ranges"])
	if mediaType != "multipart/byteranges" {
		return text + fmt.Sprintln(a.header["Content-Length"], a.body)
	}
	for parts := multipart.NewReader(strings.NewReader(a.body), parameters["boundary"]); a.body != ""; {
		part, err := parts.NextPart()
		if errors.Is(err, io.EOF) {
			break
		}
		check(err)
		text += fmt.Sprintln(part.Header, string(must(io.ReadAll(part))))
	}
	return text
}

func TestRangeLimits(t *testing.T) {
	content := letters(100)
	dir := tree{"a": content, "empty": "", "large": letters(large)}.writeTo(t.TempDir())
	s := serve(t, static.Config{Dir: dir, CacheControl: "max-age=60"})
	s.get("/a", "Range: bytes=90-100").expect(t, 206, content[90:], "Content-Range: bytes 90-99/100", "Cache-Control: max-age=60")
	s.get("/a", "Range: bytes=100-").expect(t, 416, "", "Content-Range: bytes */100", "Cache-Control: ", "ETag: ")
	s.get("/empty", "Range: bytes=0-").expect(t, 200, "", "Content-Length: 0")
	s.get("/large", "Range: bytes="+strings.Repeat("1-1,", 256)).expect(t, 206, "")
	s.get("/large", "Range: bytes="+strings.Repeat("1-1,", 257)).expect(t, 200, letters(large))

	s = serve(t, static.Config{Dir: dir, DisableRanges: true})
	s.get("/a", "Range: bytes=0-1").expect(t, 200, content, "Accept-Ranges: ")
}
