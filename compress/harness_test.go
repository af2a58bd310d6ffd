package compress_test

import (
	"compress/gzip"
	"compress/zlib"
	"context"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/zstd"

	"github.com/tinehttp/tine"
)

var (
	codings = []string{"gzip", "br", "zstd"}
	text    = strings.Repeat("All work and no play. ", 100)
)

const acceptGzip = "Accept-Encoding: gzip"

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func writeText(ctx *tine.RequestCtx) { ctx.WriteString(text) }

type server struct {
	t      *testing.T
	url    string
	client *http.Client
}

func serve(t *testing.T, handler tine.RequestHandler) server {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	s := &tine.Server{Handler: handler, Logger: log.New(io.Discard, "", 0)}
	served := make(chan error)
	client := &http.Client{Transport: &http.Transport{DisableCompression: true}, Timeout: 20 * time.Second}
	go func() { served <- s.Serve(listener) }()
	t.Cleanup(func() {
		client.CloseIdleConnections()
		if err := errors.Join(s.Shutdown(context.Background()), <-served); err != nil {
			t.Error(err)
		}
	})
	return server{t, "http://" + listener.Addr().String(), client}
}

// An answer is a response whose body is still to be read.
type answer struct {
	t      *testing.T
	status int
	header http.Header
	wire   io.ReadCloser
}

func (s server) get(path string, fields ...string) answer {
	return s.do(http.MethodGet, path, fields...)
}

func (s server) do(method, path string, fields ...string) answer {
	req := must(http.NewRequest(method, s.url+path, nil))
	for _, field := range fields {
		name, value, _ := strings.Cut(field, ": ")
		req.Header.Add(name, value)
	}
	resp, err := s.client.Do(req)
	if err != nil {
		s.t.Fatal(err)
	}
	s.t.Cleanup(func() { resp.Body.Close() })
	return answer{s.t, resp.StatusCode, resp.Header, resp.Body}
}

// decoded uses the libraries directly, so that a fault of tine's cannot undo itself.
func (a answer) decoded() io.Reader {
	switch a.header.Get("Content-Encoding") {
	case "gzip":
		return must(gzip.NewReader(a.wire))
	case "deflate":
		return must(zlib.NewReader(a.wire))
	case "br":
		return brotli.NewReader(a.wire)
	case "zstd":
		return must(zstd.NewReader(a.wire, zstd.WithDecoderConcurrency(1)))
	}
	return a.wire
}

// has checks the status and fields. "Name: " is an absent one.
func (a answer) has(status int, fields ...string) answer {
	a.t.Helper()
	if a.status != status {
		a.t.Errorf("status %d, want %d", a.status, status)
	}
	for _, field := range fields {
		name, want, _ := strings.Cut(field, ": ")
		if got := strings.Join(a.header.Values(name), ", "); got != want {
			a.t.Errorf("%s is %q, want %q", name, got, want)
		}
	}
	return a
}

func (a answer) reads(want string) {
	a.t.Helper()
	if got, err := io.ReadAll(a.decoded()); err != nil || string(got) != want {
		a.t.Errorf("read %.40q (%d bytes), %v; want %.40q (%d bytes)", got, len(got), err, want, len(want))
	}
}
