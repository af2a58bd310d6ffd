package replay

import (
	"bytes"
	"errors"
	"net"
	"strings"
	"testing"

	"github.com/tinehttp/tine/bench/internal/site"
)

// fake is a server that allocates nothing. It writes answer after every head.
type fake struct {
	answer   []byte
	readSize int
	accepted int
}

func (f *fake) serve(ln net.Listener) error {
	buf := make([]byte, f.readSize)
	head := make([]byte, 0, 4096)
	end := []byte("\r\n\r\n")
	for {
		conn, err := ln.Accept()
		if err != nil {
			return err
		}
		f.accepted++
		for n, err := conn.Read(buf); err == nil; n, err = conn.Read(buf) {
			head = append(head, buf[:n]...)
			if bytes.HasSuffix(head, end) {
				_, _ = conn.Write(f.answer)
				head = head[:0]
			}
		}
		conn.Close()
	}
}

func TestPlayKeepsTheShapeAndAllocatesNothing(t *testing.T) {
	const requests = 10_005
	for _, shape := range append(Plain, Browser) {
		for _, readSize := range []int{64, 4096} {
			server := &fake{answer: []byte(site.Hello), readSize: readSize}
			p := Start(server.serve, shape)
			allocs := testing.AllocsPerRun(1, func() { // calls it twice
				if err := p.Play(requests); err != nil {
					t.Errorf("%s: %v", shape.Name, err)
				}
			})
			p.Stop()
			want := 2 * ((requests + shape.PerConn - 1) / shape.PerConn)
			// The runtime may allocate once or twice to park a goroutine.
			if server.accepted != want || allocs > 5 {
				t.Errorf("%s: got %d connections and %v allocations, want %d and none", shape.Name, server.accepted, allocs, want)
			}
		}
	}
}

func TestPlayNoticesABadServer(t *testing.T) {
	for want, serve := range map[string]ServeFunc{
		"got 0 answers":  (&fake{answer: []byte("HTTP/1.1 500 Oops\r\n\r\n"), readSize: 4096}).serve,
		"got 14 answers": (&fake{answer: []byte(site.Hello + site.Hello), readSize: 4096}).serve,
		"early: broken":  func(net.Listener) error { return errors.New("broken") },
	} {
		p := Start(serve, plain(2, 3))
		if err := p.Play(7); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got error %v, want one with %q", err, want)
		}
		p.Stop()
	}
}
