//go:build unix

package main

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tinehttp/tine/internal/example/exampletest"
)

func TestMain(m *testing.M) { exampletest.Main(m, main) }

func TestNotes(t *testing.T) {
	p := exampletest.Start(t)
	for _, step := range []struct {
		method, path, body string
		status             int
		want               string
	}{
		{"POST", "/notes", `{"text": "milk"}`, 201, `{"id":"1","text":"milk"}`},
		{"GET", "/notes/1", "", 200, `{"id":"1","text":"milk"}`},
		{"HEAD", "/notes/1", "", 200, ""},
		{"PUT", "/notes/1", `{"text": "tea"}`, 200, `"tea"`},
		{"GET", "/notes/1", "", 200, `"tea"`},
		{"PATCH", "/notes/1", "", 405, `{"error":"method not allowed"}`},
		{"DELETE", "/notes/1", "", 204, ""},
		{"DELETE", "/notes/1", "", 404, "no such note"},
		{"PUT", "/notes/1", `{"text": "tea"}`, 404, "no such note"},
		{"POST", "/notes", `{"text"`, 400, "unexpected end"},
		{"POST", "/notes", `{}`, 422, "needs a text"},
		{"GET", "/notes/1/x", "", 404, "no such route"},
	} {
		p.Do(step.method, step.path, strings.NewReader(step.body), "Content-Type", "application/JSON; charset=utf-8").Expect(step.status, step.want)
		want := fmt.Sprintf(`"%s %s HTTP/1.1" %d`, step.method, step.path, step.status)
		if line, err := p.Output.ReadString('\n'); !strings.Contains(line, want) {
			t.Errorf("logged %q, %v; want %s", line, err, want)
		}
	}
	p.Do("POST", "/notes", strings.NewReader(`{"text": "milk"}`)).Expect(415, "application/json")
}
