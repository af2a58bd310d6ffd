package transport_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/tinehttp/tine"
	st "github.com/tinehttp/tine/internal/servertest"
)

func TestWhichConnectionsReachTheLoop(t *testing.T) {
	connType := func(ctx *tine.RequestCtx) {
		type wrapper interface{ NetConn() net.Conn }
		conn := ctx.Conn()
		for outer, wraps := conn.(wrapper); wraps; outer, wraps = conn.(wrapper) {
			conn = outer.NetConn()
		}
		fmt.Fprint(ctx, fmt.Sprintf("%T", conn) == "*engine.Conn")
	}
	hasLoop := runtime.GOOS == "linux"
	st.EachDriver(t, func(t *testing.T, d st.Driver) {
		st.ServeFunc(t, d, connType).Dial().Send(st.Get("/")).Expect(200, fmt.Sprint(hasLoop && (d == st.Loop || d == st.Adopted || d == st.LoopTLS)))
	})

	server := &tine.Server{Handler: connType}
	ln := st.Must(net.Listen("unix", filepath.Join(t.TempDir(), "s")))
	served := make(chan error)
	go func() { served <- server.Serve(ln) }()
	c := st.NewClient(t, st.Must(net.Dial("unix", ln.Addr().String())))
	c.Send(st.Get("/")).Expect(200, fmt.Sprint(hasLoop))
	c.Close()
	if err := errors.Join(server.Shutdown(context.Background()), <-served); err != nil {
		t.Error(err)
	}
}
