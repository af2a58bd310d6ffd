package static_test

import (
	"context"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tinehttp/tine"
	"github.com/tinehttp/tine/static"
)

// large is past the size of the files that are kept in memory.
const large = 100 << 10

var modified = time.Date(2020, 5, 6, 7, 8, 9, 500, time.UTC)

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

// letters returns text in which no stretch stands for another.
func letters(size int) string {
	random := rand.New(rand.NewPCG(1, uint64(size)))
	text := make([]byte, size)
	for i := range text {
		text[i] = 'a' + byte(random.IntN(26))
	}
	return string(text)
}

type tree map[string]string

func (files tree) writeTo(dir string) string {
	for name, content := range files {
		path := filepath.Join(dir, name)
		check(os.MkdirAll(filepath.Dir(path), 0o755))
		check(os.WriteFile(path, []byte(content), 0o644))
		check(os.Chtimes(path, modified, modified))
	}
	return dir
}

// A server is the URL of one.
type server string

func serve(t *testing.T, config static.Config) server {
	return serveFunc(t, must(static.New(config)).Serve)
}

func serveFunc(t *testing.T, handler tine.RequestHandler) server {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	s := &tine.Server{Handler: handler}
	served := make(chan error)
	go func() { served <- s.Serve(listener) }()
	t.Cleanup(func() {
		transport.CloseIdleConnections()
		check(s.Shutdown(context.Background()))
		check(<-served)
	})
	return server("http://" + listener.Addr().String())
}

var transport = &http.Transport{DisableCompression: true, ResponseHeaderTimeout: 20 * time.Second}

type answer struct {
	status int
	header http.Header
	body   string
}

func (s server) get(target string, fields ...string) answer {
	return s.do(http.MethodGet, target, fields...)
}

// date waits until a file that has just been written has a Last-Modified, and returns that.
func (s server) date(target string) time.Time {
	for start := time.Now(); time.Since(start) < 30*time.Second; time.Sleep(20 * time.Millisecond) {
		if date := s.do(http.MethodHead, target).header.Get("Last-Modified"); date != "" {
			return must(http.ParseTime(date))
		}
	}
	panic(target + " has no date")
}

// do sends target as it is written.
func (s server) do(method, target string, fields ...string) answer {
	req := must(http.NewRequest(method, string(s), nil))
	req.URL.Opaque = target
	if strings.HasPrefix(target, "//") {
		req.URL.Opaque = "//" + req.Host + target
	}
	for _, field := range fields {
		name, value, _ := strings.Cut(field, ": ")
		req.Header.Add(name, value)
	}
	resp, err := transport.RoundTrip(req)
	check(err)
	defer resp.Body.Close()
	return answer{resp.StatusCode, resp.Header, string(must(io.ReadAll(resp.Body)))}
}

// expect checks the status, the body unless that is empty, and fields. "Name: " is an absent one.
func (a answer) expect(t *testing.T, status int, body string, fields ...string) {
	t.Helper()
	if a.status != status || (body != "" && a.body != body) {
		t.Errorf("got %d %.60q (%d bytes), want %d %.60q (%d bytes)", a.status, a.body, len(a.body), status, body, len(body))
	}
	for _, field := range fields {
		name, want, _ := strings.Cut(field, ": ")
		if got := strings.Join(a.header.Values(name), ", "); got != want {
			t.Errorf("%s is %q, want %q", name, got, want)
		}
	}
}
