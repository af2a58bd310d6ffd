package tine_test

import (
	"bufio"
	"fmt"
	"net"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tinehttp/tine"
)

const aloneVariable = "TINE_TEST_SERVE_ALONE"

// The test binary becomes a server with nothing else in its process: no timers
// and no system calls but the server's own.
func init() {
	if os.Getenv(aloneVariable) == "" {
		return
	}
	var released atomic.Bool
	ln := must(tine.Listen("127.0.0.1:0"))
	fmt.Println(ln.Addr())
	go func() {
		panic((&tine.Server{ReadHeaderTimeout: -1, IdleTimeout: -1, Handler: func(ctx *tine.RequestCtx) {
			switch string(ctx.Path()) {
			case "/compute":
				_ = ctx.Flush()
				for !released.Load() {
					continue
				}
			case "/release":
				released.Store(true)
			}
		}}).Serve(ln))
	}()
	select {}
}

func TestComputingHandlerIsPreemptedInAQuietProcess(t *testing.T) {
	cmd := exec.CommandContext(t.Context(), os.Args[0])
	cmd.Env = append(os.Environ(), aloneVariable+"=1", "GOMAXPROCS=1")
	stdout := must(cmd.StdoutPipe())
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cmd.Wait() })
	addr := strings.TrimSpace(must(bufio.NewReader(stdout).ReadString('\n')))
	busy, other := newClient(t, must(net.Dial("tcp", addr))), newClient(t, must(net.Dial("tcp", addr)))
	defer busy.Close()
	defer other.Close()
	other.send(get("/")).expect(200, "")

	time.Sleep(200 * time.Millisecond) // the runtime's monitor falls asleep
	_ = other.SetDeadline(time.Now().Add(10 * time.Second))
	busy.send(get("/compute")).receiveHead("GET")
	other.send(get("/release")).expect(200, "")
}
