package main

import (
	"os"
	"strings"
	"testing"
	"testing/fstest"
)

// release does not build, as newer releases may not. It has names of every kind that
// compat has, some of them through aliases and embedded types, and as many that it lacks.
const release = `package fasthttp

import (
	"time"
	"absent.example/dependency"
)

const (
	StatusOK = 200
	StatusNovel = 299 // StatusNovel is new.
	unexported = 1
)

var ErrNoFreeConns, ErrNovel error = dependency.A, dependency.B

func AppendHTTPDate(buffer []byte, when time.Time) []byte { return secretBody }

func AppendUint(dst []byte, n uint) []byte

// Novel is new.
// It has two lines.
func Novel(a, b int) *URI { return secretBody }

type URI struct{}

type header struct{}

func (h *header) ContentLength() int
func (h *header) Promoted()

type RequestHeader struct{ header }

func (h *RequestHeader) HasAcceptEncoding(string) bool
func (h *RequestHeader) VisitAll(f func(k []byte, v []byte))
func (h *RequestHeader) hidden()

type FS struct {
	Root, NovelRoot string
	CacheDuration   int
	*dependency.Embedded
	private bool
}

type Logger interface {
	Printf(format string, args ...interface{})
	Flush() error
}

type NovelType int
`

const wantReport = `fasthttp: const StatusNovel
fasthttp: var ErrNovel error
fasthttp: func AppendUint func(dst []byte, n uint) []byte; compat has func(dst []byte, n int) []byte
fasthttp: field FS.NovelRoot string
fasthttp: field FS.CacheDuration int; compat has time.Duration
fasthttp: field FS.Embedded *dependency.Embedded
fasthttp: method Logger.Flush func() error
fasthttp: type NovelType
fasthttp: method RequestHeader.Promoted func()
fasthttp: func Novel func(a, b int) *URI
package novel
prefork: func Novel func()
`

func reportOn(t *testing.T, files map[string]string, withDocs bool) (text string, found int) {
	t.Helper()
	tree := fstest.MapFS{}
	for name, content := range files {
		tree[name] = &fstest.MapFile{Data: []byte(content)}
	}
	dir := t.TempDir()
	if err := os.CopyFS(dir, tree); err != nil {
		t.Fatal(err)
	}
	theirs, err := readModule(dir)
	if err != nil {
		t.Fatal(err)
	}
	var out strings.Builder
	found, err = report(&out, theirs, module, withDocs)
	if err != nil {
		t.Fatal(err)
	}
	return out.String(), found
}

func TestReportListsWhatCompatLacks(t *testing.T) {
	got, found := reportOn(t, map[string]string{
		"a.go":                release,
		"a_test.go":           "package fasthttp\nfunc TestNovel() {}",
		"ignored.go":          "//go:build ignore\n\npackage fasthttp\nfunc Ignored() {}",
		"prefork/a.go":        "package prefork\nfunc IsChild() bool\nfunc Novel()",
		"novel/a.go":          "package novel\nfunc A()",
		"stackless/a.go":      "package stackless\nfunc A()",
		"internal/novel/a.go": "package novel\nfunc A()",
		"examples/novel/a.go": "package main\nfunc A()",
	}, false)
	if got != wantReport || found != strings.Count(wantReport, "\n") {
		t.Errorf("found %d:\n%s\nwant:\n%s", found, got, wantReport)
	}
}

func TestReportShowsCommentsAndNoBodies(t *testing.T) {
	got, _ := reportOn(t, map[string]string{"a.go": release}, true)
	for _, want := range []string{"const StatusNovel\n\tStatusNovel is new.\n", "*URI\n\tNovel is new.\n\tIt has two lines.\n"} {
		if !strings.Contains(got, want) {
			t.Errorf("%q is not in:\n%s", want, got)
		}
	}
	if strings.Contains(got, "secretBody") {
		t.Errorf("a function's body is in:\n%s", got)
	}
}

func TestAVersionThatCannotBeHadIsAnError(t *testing.T) {
	t.Setenv("GOPROXY", "off")
	if _, err := run("v1.999.0", false); err == nil || !strings.Contains(err.Error(), "v1.999.0") {
		t.Errorf("got %v", err)
	}
}
