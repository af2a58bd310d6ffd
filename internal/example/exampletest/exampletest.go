//go:build unix

// Package exampletest runs an example program for its tests.
package exampletest

import (
	"context"
	"io"
	"net/http"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tinehttp/tine/internal/example"
)

// waitLimit bounds a program's life, and so every wait for it.
const waitLimit = 5 * time.Minute

// mainVariable, in its environment, makes a test binary run the example.
const mainVariable = "TINE_EXAMPLE_MAIN"

// Main is for TestMain. In the processes of [Start] it calls the example's main, which
// saves building the example again. Elsewhere it runs the tests.
func Main(m *testing.M, main func()) {
	if os.Getenv(mainVariable) != "" {
		main()
		return
	}
	m.Run()
}

// Program is a running example. It is stopped when the test ends.
type Program struct {
	*example.Program
	Stop func() // sends SIGTERM, and fails the test unless the exit is clean

	t *testing.T
}

// Start runs the example under test, and returns once it serves. It needs [Main].
func Start(t *testing.T, args ...string) *Program {
	t.Helper()
	life, cancel := context.WithTimeout(context.Background(), waitLimit)
	t.Cleanup(cancel)
	env := []string{mainVariable + "=1", "GORACE=atexit_sleep_ms=0"} // or each process sleeps a second as it exits
	running, err := example.Run(life, t.Output(), os.Args[0], env, args...)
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
