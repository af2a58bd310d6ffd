package transport_test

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
	st "github.com/tinehttp/tine/internal/servertest"
)

const aloneVariable = "TINE_TEST_SERVE_ALONE"

// The test binary becomes a server with nothing else in its process: no timers
// and no system calls but the server's own.
func init() {
	if os.Getenv(aloneVariable) == "" {
		return
	}
	var released atomic.Bool
	ln := st.Loop.Listen()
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
	stdout := st.Must(cmd.StdoutPipe())
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cmd.Wait() })
	addr := strings.TrimSpace(st.Must(bufio.NewReader(stdout).ReadString('\n')))
	busy := st.NewClient(t, st.Must(net.Dial("tcp", addr)))
	other := st.NewClient(t, st.Must(net.Dial("tcp", addr)))
	defer busy.Close()
	defer other.Close()
	other.Send(st.Get("/")).Expect(200, "")

	time.Sleep(200 * time.Millisecond) // the runtime's monitor falls asleep
	_ = other.SetDeadline(time.Now().Add(10 * time.Second))
	busy.Send(st.Get("/compute")).ReceiveHead("GET")
	other.Send(st.Get("/release")).Expect(200, "")
}
