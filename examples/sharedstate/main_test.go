//go:build unix

package main

import (
	"io"
	"net/http"
	"strconv"
	"sync"
	"testing"

	"github.com/tinehttp/tine/internal/example/exampletest"
)

func TestMain(m *testing.M) { exampletest.Main(m, main) }

func TestEachRequestGetsTheNextInteger(t *testing.T) {
	p := exampletest.Start(t)

	const clients, requests = 8, 50
	client := http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
	var answers sync.Map
	var group sync.WaitGroup
	for range clients {
		group.Go(func() {
			for range requests {
				resp, err := client.Get(p.URL + "/count")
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
}
