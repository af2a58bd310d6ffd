package prefork_test

import (
	"bufio"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/valyala/fasthttp"
	"github.com/valyala/fasthttp/prefork"
)

const appVariable = "COMPAT_PREFORK_APP"

func TestMain(m *testing.M) {
	if os.Getenv(appVariable) == "" {
		os.Exit(m.Run())
	}
	if err := app(); err != nil {
		log.Fatal(err)
	}
}

// app prints a line for each event. A request lasts until its worker drains.
func app() error {
	server := &fasthttp.Server{Handler: func(ctx *fasthttp.RequestCtx) {
		fmt.Println("handling")
		<-ctx.Draining()
		fmt.Fprintf(ctx, "%T %v", ctx.Conn(), ctx.Err())
	}}
	p := prefork.New(server)
	p.Reuseport = true
	p.ServeFunc = func(ln net.Listener) error {
		fmt.Println("serving", ln.Addr(), os.Getpid())
		return server.Serve(ln)
	}
	p.OnMasterReady = func([]int) error { _, err := fmt.Println("ready"); return err }
	p.OnChildRecover = func(oldPID, _ int) { fmt.Println("recovered", oldPID) }
	return p.ListenAndServe("127.0.0.1:0")
}

func TestAServeFuncIsRecoveredReloadedAndDrained(t *testing.T) {
	master := exec.Command(os.Args[0])
	master.Env = append(os.Environ(), appVariable+"=1", "GOMAXPROCS=1", "TINE_RUN_DIR=off", "GORACE=atexit_sleep_ms=0")
	out, err := master.StdoutPipe()
	if err != nil || master.Start() != nil {
		t.Fatal("cannot start the master")
	}
	defer time.AfterFunc(20*time.Second, func() { _ = master.Process.Kill() }).Stop()
	t.Cleanup(func() { _ = master.Process.Kill() })
	lines := bufio.NewScanner(out)
	await := func(event string) string {
		for lines.Scan() {
			if rest, found := strings.CutPrefix(lines.Text(), event); found {
				return strings.TrimSpace(rest)
			}
		}
		t.Fatalf("no %q", event)
		return ""
	}

	var addr string
	var pid int
	if _, err := fmt.Sscan(await("serving"), &addr, &pid); err != nil {
		t.Fatal(err)
	}
	await("ready")
	_ = syscall.Kill(pid, syscall.SIGKILL)
	if got := await("recovered"); got != fmt.Sprint(pid) {
		t.Errorf("recovered %s, want %d", got, pid)
	}
	for _, signal := range []os.Signal{syscall.SIGHUP, syscall.SIGTERM} {
		conn, err := net.Dial("tcp", addr)
		if err != nil {
			t.Fatal(err)
		}
		fmt.Fprint(conn, "GET / HTTP/1.1\r\nHost: h\r\n\r\n")
		await("handling")
		_ = master.Process.Signal(signal)
		resp, err := http.ReadResponse(bufio.NewReader(conn), nil)
		if err != nil {
			t.Fatal(signal, err)
		}
		if body, _ := io.ReadAll(resp.Body); string(body) != "*engine.Conn <nil>" {
			t.Errorf("%v: got %q", signal, body)
		}
		resp.Body.Close()
		conn.Close()
	}
	if err := master.Wait(); err != nil {
		t.Error(err)
	}
}

func TestErrorsComeBackAsTheyAreExported(t *testing.T) {
	t.Setenv("TINE_RUN_DIR", "off")
	for want, cmd := range map[error]*exec.Cmd{
		prefork.ErrCommandProducerNilCmd:     nil,
		prefork.ErrCommandProducerNotStarted: exec.Command("true"),
	} {
		p := prefork.New(&fasthttp.Server{Logger: log.New(io.Discard, "", 0)})
		p.CommandProducer = func([]*os.File) (*exec.Cmd, error) { return cmd, nil }
		if err := p.ListenAndServe("127.0.0.1:0"); err != want { //nolint:errorlint // programs compare so
			t.Errorf("got %v, want %v", err, want)
		}
	}
}
