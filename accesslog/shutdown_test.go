package accesslog

import (
	"bufio"
	"context"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tinehttp/tine"
)

// serveRequests answers n requests with a log to w, and returns what Serve will return.
func serveRequests(t *testing.T, w io.Writer, n int) (*tine.Server, net.Listener, <-chan error) {
	server := &tine.Server{Handler: Handler(func(*tine.RequestCtx) {}, w)}
	ln, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	served := make(chan error, 1)
	go func() { served <- server.Serve(ln) }()
	client := &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
	for range n {
		resp, err := client.Get("http://" + ln.Addr().String())
		if err != nil {
			t.Fatal(err)
		}
		resp.Body.Close()
	}
	return server, ln, served
}

func captureReports(t *testing.T) <-chan string {
	reports := make(chan string, 8)
	log.SetOutput(sendTo(reports))
	t.Cleanup(func() { log.SetOutput(os.Stderr) })
	return reports
}

func TestAServersEndWaitsForTheLines(t *testing.T) {
	for _, way := range []string{"Shutdown", "closed listener"} {
		t.Run(way, func(t *testing.T) {
			var written atomic.Int64
			unblock := make(chan struct{})
			server, ln, served := serveRequests(t, writerFunc(func(p []byte) (int, error) {
				<-unblock
				written.Add(int64(countLines(p)))
				return len(p), nil
			}), 20)
			time.AfterFunc(200*time.Millisecond, func() { close(unblock) })
			var err error
			if way == "Shutdown" {
				err = server.Shutdown(t.Context())
			} else {
				err = errors.Join(ln.Close(), <-served)
			}
			if n := written.Load(); n != 20 || err != nil {
				t.Errorf("%d of 20 lines were written, with the error %v", n, err)
			}
		})
	}
}

func TestShutdownCountsTheLinesThatItCannotWaitFor(t *testing.T) {
	reports := captureReports(t)
	r, w := io.Pipe()
	go func() { <-t.Context().Done(); _, _ = io.Copy(io.Discard, r) }()
	server, _, served := serveRequests(t, w, 20)
	brief, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	_ = server.Shutdown(brief)
	if err := <-served; err != nil {
		t.Error(err)
	}
	if report := <-reports; !strings.Contains(report, " 20 lines are dropped") || len(reports) > 0 {
		t.Errorf("the report is %q, and %d more follow", report, len(reports))
	}
}

func TestAServersEndGivesUpOnAStuckDestinationAndReportsAllLosses(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		reports := captureReports(t)
		results := make(chan error)
		q := newQueue(writerFunc(func([]byte) (int, error) { return 0, <-results }))
		for range 2 { // the second report is not due for reportInterval
			q.add([]byte("line\n"))
			results <- errors.New("disk full")
			synctest.Wait()
		}
		q.FlushForExit(t.Context())
		if len(reports) != 2 {
			t.Errorf("%d reports of two losses", len(reports))
		}
		q.add([]byte("line\n"))
		start := time.Now()
		q.FlushForExit(t.Context())
		if waited := time.Since(start); waited != stallTimeout || len(reports) != 3 {
			t.Errorf("gave up after %v, with %d reports", waited, len(reports))
		}
		close(results)
		time.Sleep(2 * reportInterval)
	})
}

// Each log has a descriptor of its own, as in a process of its own, so no lock orders the writes.
func TestLongLinesStayWholeOnARealPipe(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("other systems keep only shorter writes together")
	}
	const logs, each = 4, 200
	path := t.TempDir() + "/pipe"
	if err := exec.Command("mkfifo", path).Run(); err != nil {
		t.Fatal(err)
	}
	open := func() *os.File {
		end, err := os.OpenFile(path, os.O_RDWR, 0)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { end.Close() })
		return end
	}
	var workers sync.WaitGroup
	defer workers.Wait()
	for range logs {
		handler := Handler(func(*tine.RequestCtx) {}, open())
		workers.Go(func() {
			for i := range each {
				handler(hostile(5 * i))
			}
		})
	}
	lines := bufio.NewReader(open())
	for range logs * each {
		if line, err := lines.ReadString('\n'); err != nil || !wellFormed.MatchString(line) {
			t.Fatalf("a torn line: %q, %v", line, err)
		}
	}
}

// A slow handler can use up the time of a Shutdown. That must not cost the lines of others.
func TestAnEndWithoutTimeLeftWritesTheGatheredLines(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		reports := captureReports(t)
		var written atomic.Int64
		q := newQueue(writerFunc(func(p []byte) (int, error) {
			written.Add(int64(countLines(p)))
			return len(p), nil
		}))
		for range 3 {
			q.add([]byte("line\n"))
			synctest.Wait()
		}
		ended, cancel := context.WithCancel(t.Context())
		cancel()
		q.FlushForExit(ended)
		if n := written.Load(); n != 3 || len(reports) > 0 {
			t.Errorf("%d of 3 lines were written, with %d reports", n, len(reports))
		}
		time.Sleep(2 * writeInterval)
	})
}
