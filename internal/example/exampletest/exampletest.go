//go:build unix

// Package exampletest runs an example program for its tests.
package exampletest

import (
	"context"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tinehttp/tine/internal/example"
)

// waitLimit bounds a program's build and life, and so every wait for it.
const waitLimit = 5 * time.Minute

// Program is a running example. It is stopped when the test ends.
type Program struct {
	*example.Program
	Stop func() // sends SIGTERM, and fails the test unless the exit is clean

	t *testing.T
}

// Start builds the example of that name, and returns once it serves.
func Start(t *testing.T, name string, args ...string) *Program {
	t.Helper()
	life, cancel := context.WithTimeout(context.Background(), waitLimit)
	t.Cleanup(cancel)
	running, err := example.Start(life, t.Output(), t.TempDir(), name, args...)
	if err != nil {
		t.Fatal(err)
	}
	p := &Program{Program: running, t: t, Stop: sync.OnceFunc(func() {
		if err := running.Stop(); err != nil {
			t.Errorf("after SIGTERM: %v", err)
		}
	})}
	t.Cleanup(p.Stop)
	return p
}

// Reload has the program replace its workers, and does not wait for that.
func (p *Program) Reload() {
	if err := p.Program.Reload(); err != nil {
		p.t.Error(err)
	}
}

// Reply is a response whose body is closed when the test ends.
type Reply struct {
	*http.Response
	t *testing.T
}

// Do makes a request on a connection of its own. fields are names and values in turn.
func (p *Program) Do(method, path string, body io.Reader, fields ...string) Reply {
	p.t.Helper()
	req, err := http.NewRequestWithContext(p.t.Context(), method, p.URL+path, body)
	if err != nil {
		p.t.Fatal(err)
	}
	for ; len(fields) > 0; fields = fields[2:] {
		req.Header.Add(fields[0], fields[1])
	}
	req.Close = true
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		p.t.Fatal(err)
	}
	p.t.Cleanup(func() { resp.Body.Close() })
	return Reply{resp, p.t}
}

// Expect reads the body, and fails the test unless it contains text and the status is this one.
func (r Reply) Expect(status int, text string) {
	r.t.Helper()
	body, err := io.ReadAll(r.Body)
	if err != nil || r.StatusCode != status || !strings.Contains(string(body), text) {
		r.t.Errorf("%s %s: got %d %.200q, %v; want %d %.200q", r.Request.Method, r.Request.URL.Path, r.StatusCode, body, err, status, text)
	}
}
