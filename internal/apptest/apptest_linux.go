// Package apptest runs a test binary as a preforked program, for the tests of
// packages whose work shows only across processes.
package apptest

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/tinehttp/tine/prefork"
)

// waitLimit bounds every wait. Only a failing test reaches it.
const waitLimit = 30 * time.Second

// Main is for TestMain. In the processes of [Start] it serves what newServer
// makes of the variant, and elsewhere it runs the tests.
func Main(m *testing.M, newServer func(variant string) prefork.Server) {
	if len(os.Args) != 4 || os.Args[1] != "app" {
		m.Run()
		return
	}
	p := prefork.New(newServer(os.Args[2]))
	p.Workers, _ = strconv.Atoi(os.Args[3])
	p.OnMasterReady = func([]int) error {
		_, err := fmt.Println(p.Addr())
		return err
	}
	if err := p.ListenAndServe("127.0.0.1:0"); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// App is a running program. It is killed when the test ends.
type App struct {
	Master int // its pid
	Addr   string
	t      testing.TB
}

// Start returns when all the workers serve.
func Start(t testing.TB, variant string, workers int) *App {
	t.Helper()
	cmd := exec.Command(os.Args[0], "app", variant, strconv.Itoa(workers))
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Env = append(os.Environ(), "TINE_RUN_DIR=off") // out of reach of the user's tine command
	cmd.Stderr = t.Output()
	out, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	a := &App{Master: cmd.Process.Pid, t: t}
	t.Cleanup(func() {
		_ = syscall.Kill(-a.Master, syscall.SIGKILL)
		_ = cmd.Wait()
	})
	if _, err := fmt.Fscanln(out, &a.Addr); err != nil {
		t.Fatalf("the program did not start: %v", err)
	}
	return a
}

// Signal sends sig to a process of the program.
func (a *App) Signal(pid int, sig syscall.Signal) {
	a.t.Helper()
	if err := syscall.Kill(pid, sig); err != nil {
		a.t.Fatalf("%v to %d: %v", sig, pid, err)
	}
}

// Dial opens a connection, which is closed when the test ends.
func (a *App) Dial() net.Conn {
	a.t.Helper()
	conn, err := net.DialTimeout("tcp", a.Addr, waitLimit)
	if err != nil {
		a.t.Fatal(err)
	}
	a.t.Cleanup(func() { conn.Close() })
	return conn
}

// Get makes one request on conn and returns the response's body.
func (a *App) Get(conn net.Conn, path string) string {
	a.t.Helper()
	_ = conn.SetDeadline(time.Now().Add(waitLimit))
	fmt.Fprintf(conn, "GET %s HTTP/1.1\r\nHost: app\r\n\r\n", path) // a failure shows in the read
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		a.t.Fatalf("GET %s: %v", path, err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		a.t.Fatalf("GET %s: %v", path, err)
	}
	return string(body)
}

// PID returns the worker that holds conn, if the program answers /pid with its own.
func (a *App) PID(conn net.Conn) int {
	a.t.Helper()
	pid, err := strconv.Atoi(a.Get(conn, "/pid"))
	if err != nil {
		a.t.Fatal(err)
	}
	return pid
}

// Await polls condition until it holds.
func (a *App) Await(what string, condition func() bool) {
	a.t.Helper()
	for limit := time.Now().Add(waitLimit); !condition(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(limit) {
			a.t.Fatalf("gave up waiting for %s", what)
		}
	}
}
