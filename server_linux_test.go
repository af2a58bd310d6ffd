package tine_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"syscall"
	"testing"

	"github.com/tinehttp/tine"
	st "github.com/tinehttp/tine/internal/servertest"
	"github.com/tinehttp/tine/internal/transport"
)

func TestServingLeavesNoDescriptor(t *testing.T) {
	cycle := func() {
		server := &tine.Server{Handler: st.Echo}
		ln := st.Must(transport.Listen("127.0.0.1:0"))
		served := make(chan error)
		go func() { served <- server.Serve(ln) }()
		st.NewClient(t, st.Must(net.Dial("tcp", ln.Addr().String()))).Send(st.Get("/", "Connection: close")).ExpectLast(200, "/")
		if err := errors.Join(server.Shutdown(context.Background()), <-served); err != nil {
			t.Fatal(err)
		}
	}
	cycle()
	before := len(st.Must(os.ReadDir("/proc/self/fd")))
	for range 20 {
		cycle()
	}
	if after := len(st.Must(os.ReadDir("/proc/self/fd"))); after > before {
		t.Errorf("%d descriptors became %d", before, after)
	}
}

func TestConnectionQueuedBeforeServeHasNoDelay(t *testing.T) {
	ln := st.Must(transport.Listen("127.0.0.1:0"))
	c := st.NewClient(t, st.Must(net.Dial("tcp", ln.Addr().String())))
	defer c.Close()
	server := &tine.Server{Handler: func(ctx *tine.RequestCtx) {
		_ = ctx.Conn().(interface{ Control(func(uintptr)) error }).Control(func(fd uintptr) {
			fmt.Fprint(ctx, st.Must(syscall.GetsockoptInt(int(fd), syscall.IPPROTO_TCP, syscall.TCP_NODELAY)))
		})
	}}
	served := make(chan error, 1)
	go func() { served <- server.Serve(ln) }()
	c.Send(st.Get("/", "Connection: close")).Expect(200, "1")
	ln.Close()
	if err := st.Await(t, "Serve", served); err != nil {
		t.Error(err)
	}
}
