package reuseport

import (
	"errors"
	"net"
	"runtime"
	"strings"
	"testing"
	"time"
)

func listen(t *testing.T, network, addr string) net.Listener {
	t.Helper()
	ln, err := Listen(network, addr)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { ln.Close() })
	return ln
}

func TestListenersShareAPort(t *testing.T) {
	hosts := map[string]string{"tcp": "127.0.0.1", "tcp4": "127.0.0.1"}
	if ln, err := net.Listen("tcp6", "[::1]:0"); err == nil {
		ln.Close()
		hosts["tcp6"] = "[::1]"
	}
	for network, host := range hosts {
		first := listen(t, network, host+":0")
		second := listen(t, network, first.Addr().String())
		if runtime.GOOS != "linux" && runtime.GOOS != "freebsd" {
			continue
		}
		for range 40 {
			conn, err := net.Dial(network, first.Addr().String())
			if err != nil {
				t.Fatal(err)
			}
			defer conn.Close()
		}
		for _, ln := range []net.Listener{first, second} {
			_ = ln.(*net.TCPListener).SetDeadline(time.Now().Add(10 * time.Second))
			conn, err := ln.Accept()
			if err != nil {
				t.Fatalf("%s: a listener got none of 40 connections: %v", network, err)
			}
			conn.Close()
		}
	}
}

func TestIPv4LiteralBindsIPv4Only(t *testing.T) {
	if addr := listen(t, "tcp", "0.0.0.0:0").Addr().String(); !strings.HasPrefix(addr, "0.0.0.0:") {
		t.Errorf("bound %s", addr)
	}
}

func TestErrorsNameTheCause(t *testing.T) {
	if _, err := Listen("unix", "socket"); !errors.Is(err, net.UnknownNetworkError("unix")) {
		t.Errorf("unix: %v", err)
	}
	if text := new(ErrNoReusePort).Error(); !strings.Contains(text, "cannot share a port") {
		t.Errorf("zero ErrNoReusePort: %s", text)
	}
	if runtime.GOOS == "windows" {
		return // SO_REUSEADDR takes a busy port
	}
	holder, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer holder.Close()
	addr := holder.Addr().String()
	_, err = Listen("tcp", addr)
	if _, unsupported := errors.AsType[*ErrNoReusePort](err); err == nil || unsupported || !strings.Contains(err.Error(), addr) {
		t.Errorf("busy port: %v", err)
	}
}
