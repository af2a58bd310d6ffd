//go:build unix

package main

import (
	"io"
	"net/http"
	"testing"

	"github.com/tinehttp/tine/internal/example/exampletest"
)

func TestMain(m *testing.M) { exampletest.Main(m, main) }

func TestServesAndStopsOnSIGTERM(t *testing.T) {
	p := exampletest.Start(t)
	if body, err := io.ReadAll(p.Do(http.MethodGet, "/", nil).Body); string(body) != "Hello, World!" || err != nil {
		t.Errorf("got %q, %v", body, err)
	}
	p.Stop()
}
