package reuseport_test

import (
	"testing"

	"github.com/valyala/fasthttp/reuseport"
)

func TestTwoListenersShareAPort(t *testing.T) {
	addr := "127.0.0.1:0"
	for range 2 {
		ln, err := reuseport.Listen("tcp4", addr)
		if err != nil {
			t.Fatal(err)
		}
		defer ln.Close()
		addr = ln.Addr().String()
	}
}
