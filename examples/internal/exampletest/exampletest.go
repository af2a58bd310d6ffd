//go:build unix

// Package exampletest runs an example program for its tests.
package exampletest

import (
	"bufio"
	"context"
	"io"
	"net/http"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

// patience bounds a program's life, and so every wait for it.
const patience = time.Minute

// Program is a running example. It is stopped when the test ends.
type Program struct {
	URL    string        // such as http://127.0.0.1:41234
	Output *bufio.Reader // its standard output, after the first line
	Stop   func()        // sends SIGTERM, and fails the test unless the exit is clean

	t   *testing.T
	cmd *exec.Cmd
}

// Start builds the program in the current directory, and returns once it serves.
func Start(t *testing.T, args ...string) *Program {
	t.Helper()
	binary := filepath.Join(t.TempDir(), "example")
	if out, err := exec.Command("go", "build", "-o", binary, ".").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	life, cancel := context.WithTimeout(context.Background(), patience)
	t.Cleanup(cancel)
	p := &Program{t: t, cmd: exec.CommandContext(life, binary, append(args, "-addr", "127.0.0.1:0")...)}
	p.cmd.Stderr = t.Output()
	stdout, err := p.cmd.StdoutPipe()
	if err == nil {
		err = p.cmd.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	p.Stop = sync.OnceFunc(func() {
		p.Signal(syscall.SIGTERM)
		if err := p.cmd.Wait(); err != nil {
			t.Errorf("after SIGTERM: %v", err)
		}
	})
	t.Cleanup(p.Stop)
	p.Output = bufio.NewReader(stdout)
	line, err := p.Output.ReadString('\n')
	if err != nil {
		t.Fatalf("the program did not start: %v", err)
	}
	p.URL = strings.TrimSpace(line[strings.LastIndex(line, " "):])
	return p
}

// Signal sends sig to the master.
func (p *Program) Signal(sig syscall.Signal) {
	if err := p.cmd.Process.Signal(sig); err != nil {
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
