//go:build unix

package interop

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/tinehttp/tine"
	"github.com/tinehttp/tine/internal/apptest"
	"github.com/tinehttp/tine/prefork"
)

const (
	reloads = 20

	// Each stream of each connection is always in a handler, which keeps the load light.
	loadConnections, loadStreams = 4, 4
	handlerTime                  = 10 * time.Millisecond
)

// The preforked program notes each request in a file, as its worker and its connection.
func TestMain(m *testing.M) {
	apptest.Main(m, func(file string) prefork.Server {
		notes := must(os.OpenFile(file, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600))
		return &tine.Server{CleartextHTTP2: true, Handler: func(ctx *tine.RequestCtx) {
			must(fmt.Fprintln(notes, os.Getpid(), ctx.ConnID()))
			time.Sleep(handlerTime)
			ctx.WriteString("ok")
			ctx.Write(ctx.PostBody())
		}}
	})
}

type reloadedApp struct {
	*apptest.App
	file string
}

func startReloadedApp(t *testing.T) reloadedApp {
	file := filepath.Join(t.TempDir(), "requests")
	return reloadedApp{apptest.Start(t, file, 2), file}
}

// handled returns a line for each request that has reached a handler.
func (a reloadedApp) handled() []string {
	lines := strings.Split(string(must(os.ReadFile(a.file))), "\n")
	return lines[:len(lines)-1]
}

// reloadUnderLoad waits for requests on loadConnections connections, after the first skip.
// It returns when a reload has ended the workers that held those.
func (a reloadedApp) reloadUnderLoad(skip int) {
	connections := map[string]bool{}
	a.Await("the load", func() bool {
		for _, line := range a.handled()[skip:] {
			connections[line] = true
		}
		return len(connections) >= loadConnections
	})
	a.Signal(a.Master, syscall.SIGHUP)
	for line := range connections {
		pid := must(strconv.Atoi(strings.Fields(line)[0]))
		a.Await("the end of an old worker", func() bool { return syscall.Kill(pid, 0) != nil })
	}
}

// h2load does not connect again after a GOAWAY, so each reload gets a run of its own.
func TestReloadsUnderH2loadLeaveNoRequestUnanswered(t *testing.T) {
	const most = 40_000
	h2load := program(t, "nghttp2-client", "h2load")
	app := startReloadedApp(t)
	for reload := range reloads {
		before := len(app.handled())
		var output bytes.Buffer
		load := exec.CommandContext(boundedContext(t), h2load, "-n", strconv.Itoa(most),
			"-c", strconv.Itoa(loadConnections), "-m", strconv.Itoa(loadStreams), "http://"+app.Addr)
		load.Stdout = &output
		load.Stderr = &output
		if err := load.Start(); err != nil {
			t.Fatal(err)
		}
		app.reloadUnderLoad(before)
		if err := load.Wait(); err != nil {
			t.Fatalf("h2load: %v\n%s", err, &output)
		}
		received, bodyBytes := h2loadTotals(t, output.String())
		if handled := len(app.handled()) - before; received != handled || bodyBytes != handled*len("ok") || handled == most {
			t.Fatalf("reload %d: handlers got %d requests, and h2load says\n%s", reload+1, handled, &output)
		}
	}
	t.Logf("%d requests", len(app.handled()))
}

func TestReloadsCostGosClientNoError(t *testing.T) {
	app := startReloadedApp(t)
	var answered atomic.Int64
	var stopped atomic.Bool
	var callers sync.WaitGroup
	stop := func() {
		stopped.Store(true)
		callers.Wait()
	}
	defer stop()
	for range loadConnections {
		transport := &http.Transport{Protocols: new(http.Protocols), MaxConnsPerHost: 1}
		transport.Protocols.SetUnencryptedHTTP2(true)
		defer transport.CloseIdleConnections()
		client := &http.Client{Transport: transport, Timeout: time.Minute}
		for range loadStreams {
			callers.Go(func() {
				for !stopped.Load() {
					if err := postOverHTTP2(client, "http://"+app.Addr); err != nil {
						t.Error(err)
						return
					}
					answered.Add(1)
				}
			})
		}
	}
	for range reloads {
		app.reloadUnderLoad(len(app.handled()))
	}
	stop()
	if handled := len(app.handled()); int64(handled) != answered.Load() {
		t.Errorf("handlers got %d requests, and the client %d responses", handled, answered.Load())
	}
	t.Logf("%d requests", answered.Load())
}

func postOverHTTP2(client *http.Client, url string) error {
	resp, err := client.Post(url, "text/plain", strings.NewReader(", once"))
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	if err == nil && (resp.ProtoMajor != 2 || string(body) != "ok, once") {
		err = fmt.Errorf("got %s %s with %q", resp.Proto, resp.Status, body)
	}
	return err
}
