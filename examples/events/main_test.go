//go:build unix

package main

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/tinehttp/tine/internal/example/exampletest"
)

func TestMain(m *testing.M) { exampletest.Main(m, main) }

func TestTheCountGoesOnAfterAReload(t *testing.T) {
	p := exampletest.Start(t, "-period", "5ms")
	p.Do(http.MethodGet, "/", nil).Expect(200, "EventSource")

	last := 0
	for reloads, streams := 0, 0; reloads < 2; streams++ {
		if streams == 3 {
			t.Fatal("no new worker takes the client")
		}
		first := last + 1
		events := bufio.NewReader(p.Do(http.MethodGet, "/events", nil, "Last-Event-ID", strconv.Itoa(last)).Body)
		for {
			line, err := events.ReadString('\n')
			if err == io.EOF { // at once, if the old worker still had the connection
				break
			} else if err != nil {
				t.Fatalf("after event %d: %v", last, err)
			}
			if !strings.HasPrefix(line, "id:") {
				continue
			}
			last++
			if line != fmt.Sprintf("id: %d\n", last) {
				t.Fatalf("got %q, want event %d", line, last)
			}
			if last == first+1 {
				p.Reload()
				reloads++
			}
		}
	}
}
