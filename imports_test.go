package tine_test

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	st "github.com/tinehttp/tine/internal/servertest"
)

const module = "github.com/tinehttp/tine"

// Any package may import a leaf, and a leaf imports only leaves.
var leaves = []string{"internal/buffers", "internal/fields", "internal/limit", "internal/cgroup", "internal/poison", "internal/quirks", "internal/race", "internal/sched", "internal/socket"}

// arrows lists what else of ours each package may import. A new package fails the
// test until it is given a place here and in docs/architecture.md.
var arrows = map[string][]string{
	"":                             {"message", "internal/external", "internal/files", "internal/h1server", "internal/h2server", "internal/proxied", "internal/stats", "internal/stream", "internal/transport", "internal/worker"},
	"message":                      {"internal/http1", "internal/codec", "internal/msgops/hook"},
	"internal/msgops":              {"message", "internal/codec", "internal/msgops/hook"},
	"internal/msgops/hook":         {},
	"prefork":                      {"reuseport", "internal/admin", "internal/balance", "internal/stats", "internal/stdserver", "internal/worker"},
	"internal/stdserver":           {"internal/stats", "internal/worker"},
	"metrics":                      {"", "internal/stats", "internal/worker"},
	"internal/stats":               {"internal/worker"},
	"internal/balance":             {"internal/stats", "internal/worker"},
	"state":                        {"internal/worker", "state/internal/table"},
	"state/valkey":                 {"state"},
	"state/internal/table":         {},
	"state/internal/storetest":     {"state"},
	"internal/apptest":             {"prefork"},
	"internal/example":             {},
	"internal/example/exampletest": {"internal/example"},
	"internal/testcert":            {},
	"internal/servertest":          {"", "tinetest", "internal/leaktest", "internal/testcert", "internal/transport"},
	"internal/leaktest":            {},
	"internal/stream":              {},
	"internal/h1server":            {"internal/http1", "internal/stream", "internal/transport"},
	"internal/h2server":            {"internal/http2", "internal/stats", "internal/stream", "internal/transport"},
	"internal/transport":           {"internal/engine", "internal/proxied", "internal/stats", "internal/stream"},
	"internal/oneimport":           {},
	"reuseport":                    {},
	"tinetest":                     {""},
	"client":                       {"message", "internal/http1", "internal/codec"},
	"static":                       {"", "message", "internal/files", "internal/codec"},
	"compress":                     {"", "message", "internal/codec", "internal/files"},
	"nethttp":                      {"", "message", "internal/external", "internal/stats", "internal/stream"},
	"internal/external":            {"internal/stats", "internal/stream"},
	"websocket":                    {"", "message", "internal/transport"},
	"docs":                         {},
	"accesslog":                    {""},
	"cmd/tine":                     {"", "prefork", "static", "compress", "metrics", "accesslog", "internal/admin"},
	"internal/admin":               {},
	"internal/files":               {"message", "internal/http1", "internal/codec"},
	"internal/http2":               {},
	"internal/proxied":             {},
	"internal/codec":               {},
	"internal/engine":              {"internal/uring"},
	"internal/uring":               {},
	"internal/http1":               {},
	"internal/worker":              {},
}

// forbidden lists the outside packages that would give a package a second job.
var forbidden = map[string][]string{
	"internal/http1":  {"net", "os", "time", "sync", "syscall"},
	"internal/engine": {"net/http"},
	"message":         {"syscall"},
	"prefork":         {"net/http"},
	"":                {"net/http"},
}

func ours(path string) (string, bool) {
	rest, ok := strings.CutPrefix(path, module)
	return strings.TrimPrefix(rest, "/"), ok
}

func mayImport(from, path string) bool {
	to, isOurs := ours(path)
	switch {
	case !isOurs:
		return path != "C" && !strings.Contains(path, "fasthttp") && !slices.Contains(forbidden[from], path)
	case strings.HasPrefix(from, "examples/"):
		return !strings.HasPrefix(to, "internal/")
	}
	if to == "internal/msgops" { // it is the rest of message
		to = "message"
	}
	return slices.Contains(leaves, to) || slices.Contains(arrows[from], to)
}

func TestImportsFollowTheArrows(t *testing.T) {
	t.Parallel()
	for _, system := range []string{"linux", "darwin", "windows"} {
		list := exec.Command("go", "list", "-f", `{{.ImportPath}} {{join .Imports " "}}`, "./...")
		list.Env = append(list.Environ(), "GOOS="+system, "CGO_ENABLED=1")
		for line := range strings.Lines(string(st.Must(list.Output()))) {
			paths := strings.Fields(line)
			from, _ := ours(paths[0])
			if _, placed := arrows[from]; !placed && !slices.Contains(leaves, from) && !strings.HasPrefix(from, "examples/") {
				t.Errorf("%s has no place among the arrows", paths[0])
			}
			for _, path := range paths[1:] {
				if !mayImport(from, path) {
					t.Errorf("on %s, %s imports %s", system, paths[0], path)
				}
			}
		}
	}
}

func TestAPlainServerLinksNoIntegration(t *testing.T) {
	t.Parallel()
	linked := string(st.Must(exec.Command("go", "list", "-deps", ".", "./prefork", "./state").Output()))
	for _, name := range []string{"valkey", "prometheus", "websocket"} {
		if strings.Contains(linked, name) {
			t.Errorf("tine, prefork or state links %s code", name)
		}
	}
}
