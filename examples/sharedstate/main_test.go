//go:build unix

package main

import (
	"bufio"
	"io"
	"net/http"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
)

func TestEachRequestGetsTheNextInteger(t *testing.T) {
	binary := filepath.Join(t.TempDir(), "sharedstate")
	if out, err := exec.Command("go", "build", "-o", binary, ".").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	cmd := exec.CommandContext(t.Context(), binary, "-addr", "127.0.0.1:0")
	stdout, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	line, err := bufio.NewReader(stdout).ReadString('\n')
	if err != nil {
		t.Fatal(err)
	}
	words := strings.Fields(line)

	const clients, requests = 8, 50
	client := http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
	var answers sync.Map
	var group sync.WaitGroup
	for range clients {
		group.Go(func() {
			for range requests {
				resp, err := client.Get(words[len(words)-1] + "/count")
				if err != nil {
					t.Error(err)
					return
				}
				body, _ := io.ReadAll(resp.Body) // a short one shows below
				resp.Body.Close()
				answers.Store(string(body), nil)
			}
		})
	}
	group.Wait()
	for n := 1; n <= clients*requests; n++ {
		if _, ok := answers.Load(strconv.Itoa(n)); !ok {
			t.Fatalf("no request got %d", n)
		}
	}

	if err := cmd.Process.Signal(syscall.SIGTERM); err != nil {
		t.Fatal(err)
	}
	if err := cmd.Wait(); err != nil {
		t.Errorf("after SIGTERM: %v", err)
	}
}
