package interop

import (
	"context"
	"errors"
	"net"
	"testing"
	"time"

	"github.com/tinehttp/tine"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// boundedContext bounds a wait, so that a hang fails with a message.
func boundedContext(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Minute)
	t.Cleanup(cancel)
	return ctx
}

// serve runs server until the test ends, and returns its address.
func serve(t *testing.T, server *tine.Server) string {
	ln := must(net.Listen("tcp", "127.0.0.1:0"))
	served := make(chan error, 1)
	go func() { served <- server.Serve(ln) }()
	t.Cleanup(func() {
		if err := errors.Join(server.Shutdown(boundedContext(t)), <-served); err != nil {
			t.Error(err)
		}
	})
	return ln.Addr().String()
}
