package tine_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/tinehttp/tine"
)

// dialRaw connects without package net, so that the client costs this process
// no memory, and can be made before descriptors run out.
func dialRaw(t *testing.T) (fd int, connect func(net.Addr)) {
	fd = must(syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0))
	return fd, func(addr net.Addr) {
		to := &syscall.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}, Port: addr.(*net.TCPAddr).Port}
		if err := syscall.Connect(fd, to); err != nil {
			t.Fatal(err)
		}
	}
}

func TestIdleConnectionIsASmallStruct(t *testing.T) {
	const conns = 400
	s := serveFunc(t, onLoop, echo)
	s.dial().send(get("/")).expect(200, "/")
	request, answer := []byte(get("/")), make([]byte, 1024)
	heap, goroutines := liveHeap(), runtime.NumGoroutine()
	for range conns {
		fd, connect := dialRaw(t)
		defer syscall.Close(fd)
		connect(s.ln.Addr())
		must(syscall.Write(fd, request))
		must(syscall.Read(fd, answer))
	}
	if each, more := (liveHeap()-heap)/conns, runtime.NumGoroutine()-goroutines; each >= 1024 || more > conns/10 {
		t.Errorf("%d bytes for each idle connection, and %d goroutines for all", each, more)
	}
}

func TestServiceReturnsAfterDescriptorsRanOut(t *testing.T) {
	for _, d := range []driver{onLoop, adopted, wrapped} {
		t.Run(string(d), func(t *testing.T) {
			s := serveFunc(t, d, echo)
			established := s.dial()
			established.send(get("/")).expect(200, "/")
			fd, connect := dialRaw(t)

			var usual syscall.Rlimit
			if err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &usual); err != nil {
				t.Fatal(err)
			}
			if err := syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Max: usual.Max}); err != nil {
				t.Fatal(err)
			}
			restore := func() { _ = syscall.Setrlimit(syscall.RLIMIT_NOFILE, &usual) }
			defer restore()
			connect(s.ln.Addr())
			eventually(t, "the shortage is logged", func() bool { return len(s.log.peek()) > 0 })
			for range 500 {
				established.send(get("/")).expect(200, "/")
			}

			restore() // no new connection follows to prompt the server
			file := os.NewFile(uintptr(fd), "client")
			defer file.Close()
			waiting := newClient(t, must(net.FileConn(file)))
			defer waiting.Close()
			waiting.send(get("/waited")).expect(200, "/waited")
			if lines := s.log.take(); len(lines) != 1 || !strings.Contains(lines[0], "too many open files") {
				t.Errorf("logged %q", lines)
			}
		})
	}
}

func TestServingLeavesNoDescriptor(t *testing.T) {
	cycle := func() {
		server, ln := &tine.Server{Handler: echo}, must(tine.Listen("127.0.0.1:0"))
		served := make(chan error)
		go func() { served <- server.Serve(ln) }()
		newClient(t, must(net.Dial("tcp", ln.Addr().String()))).send(get("/", "Connection: close")).expectRefusal(200, "/")
		if err := errors.Join(server.Shutdown(context.Background()), <-served); err != nil {
			t.Fatal(err)
		}
	}
	cycle()
	before := len(must(os.ReadDir("/proc/self/fd")))
	for range 20 {
		cycle()
	}
	if after := len(must(os.ReadDir("/proc/self/fd"))); after > before {
		t.Errorf("%d descriptors became %d", before, after)
	}
}

func TestConnectionQueuedBeforeServeHasNoDelay(t *testing.T) {
	ln := must(tine.Listen("127.0.0.1:0"))
	c := newClient(t, must(net.Dial("tcp", ln.Addr().String())))
	defer c.Close()
	server := &tine.Server{Handler: func(ctx *tine.RequestCtx) {
		_ = ctx.Conn().(interface{ Control(func(uintptr)) error }).Control(func(fd uintptr) {
			fmt.Fprint(ctx, must(syscall.GetsockoptInt(int(fd), syscall.IPPROTO_TCP, syscall.TCP_NODELAY)))
		})
	}}
	served := make(chan error, 1)
	go func() { served <- server.Serve(ln) }()
	c.send(get("/", "Connection: close")).expect(200, "1")
	ln.Close()
	if err := await(t, "Serve", served); err != nil {
		t.Error(err)
	}
}
