//go:build unix

package valkey_test

import (
	"bytes"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/tinehttp/tine/state/valkey"
)

// waitLimit bounds every wait. Only a failing test reaches it.
const waitLimit = 30 * time.Second

// A server is a valkey-server of the test's own, on a Unix socket.
type server struct {
	t      *testing.T
	dir    string
	socket string
	args   []string
	cmd    *exec.Cmd
}

func newServer(t *testing.T, args ...string) *server {
	if _, err := exec.LookPath("valkey-server"); err != nil && os.Getenv("CI") != "" {
		t.Fatalf("CI is set, so this test may not be skipped: %v", err)
	} else if err != nil {
		t.Skip("valkey-server is not on PATH; docs/state.md says how to get it")
	}
	dir, err := os.MkdirTemp("", "valkey") // t.TempDir is too long for a socket
	check(t, err)
	s := &server{t: t, dir: dir, socket: filepath.Join(dir, "socket"), args: args}
	t.Cleanup(func() {
		s.kill()
		os.RemoveAll(dir)
	})
	return s
}

func (s *server) start() *server {
	s.cmd = exec.Command("valkey-server", append([]string{"--port", "0", "--unixsocket", s.socket, "--save", "", "--dir", s.dir}, s.args...)...)
	s.cmd.Stderr = s.t.Output()
	check(s.t, s.cmd.Start())
	eventually(s.t, func() error {
		conn, err := net.Dial("unix", s.socket)
		if err == nil {
			conn.Close()
		}
		return err
	})
	return s
}

func (s *server) signal(sig syscall.Signal) { check(s.t, s.cmd.Process.Signal(sig)) }

func (s *server) kill() {
	if s.cmd != nil {
		s.signal(syscall.SIGKILL)
		_ = s.cmd.Wait()
		s.cmd = nil
	}
}

func (s *server) url() string { return "unix://" + s.socket }

func open(t *testing.T, url string, options valkey.Options) *valkey.Store {
	if options.Timeout == 0 {
		options.Timeout = waitLimit
	}
	store, err := valkey.Open(url, options)
	check(t, err)
	t.Cleanup(func() { store.Close() })
	return store
}

// relay returns a way to s that, while lose is set, hangs up in place of passing
// on the next array: the answer to an Add.
func (s *server) relay(lose *atomic.Bool) (url string) {
	ln, err := net.Listen("tcp", "127.0.0.1:0")
	check(s.t, err)
	s.t.Cleanup(func() { ln.Close() })
	pass := func(client net.Conn) {
		defer client.Close()
		upstream, err := net.Dial("unix", s.socket)
		if err != nil {
			return
		}
		go func() {
			defer upstream.Close()
			_, _ = io.Copy(upstream, client)
		}()
		for answer := make([]byte, 4096); ; {
			n, err := upstream.Read(answer)
			if err != nil || bytes.HasPrefix(answer, []byte("*2")) && lose.Swap(false) {
				return
			}
			_, _ = client.Write(answer[:n])
		}
	}
	go func() {
		for client, err := ln.Accept(); err == nil; client, err = ln.Accept() {
			go pass(client)
		}
	}()
	return "valkey://" + ln.Addr().String()
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t *testing.T, try func() error) {
	t.Helper()
	for start := time.Now(); ; time.Sleep(5 * time.Millisecond) {
		if err := try(); err == nil {
			return
		} else if time.Since(start) > waitLimit {
			t.Fatal(err)
		}
	}
}
