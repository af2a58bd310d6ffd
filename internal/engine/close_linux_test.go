package engine

import (
	"net"
	"sync"
	"testing"

	"github.com/tinehttp/tine/internal/socket"
	"golang.org/x/sys/unix"
)

// A socket that lingers would wait for its peer in closeNow, which holds the loop and the P.
func TestNoSocketLingersInClose(t *testing.T) {
	for _, way := range []string{"set", "adopted", "inherited", "queued"} {
		for _, seconds := range []int{0, 5} {
			c := connWithLinger(t, way, seconds)
			var got *unix.Linger
			err := c.control("getsockopt", func(fd int) (err error) {
				got, err = unix.GetsockoptLinger(fd, unix.SOL_SOCKET, unix.SO_LINGER)
				return err
			})
			if err != nil {
				t.Fatal(err)
			}
			if resets := seconds == 0; (got.Onoff != 0) != resets {
				t.Errorf("%s, %d seconds: the socket has %+v", way, seconds, *got)
			}
		}
	}
}

// connWithLinger returns a connection that a user has given a linger time in one of four ways.
func connWithLinger(t *testing.T, way string, seconds int) *Conn {
	t.Helper()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	opened := make(chan *Conn, 1)
	e, err := New(1, clock, new(sync.Pool), func(c *Conn) Protocol {
		opened <- c
		return &echo{conn: c}
	})
	must(err)
	t.Cleanup(func() {
		e.CloseAll()
		<-e.Stop()
	})
	ln, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	must(err)
	t.Cleanup(func() { ln.Close() })

	if way == "set" || way == "adopted" {
		dialTo(t, ln)
		conn, err := ln.AcceptTCP()
		must(err)
		if way == "adopted" {
			must(conn.SetLinger(seconds))
		}
		if !e.Adopt(conn) {
			t.Fatal("not adopted")
		}
		c := <-opened
		if way == "set" {
			must(c.SetLinger(seconds))
		}
		return c
	}

	fd, err := socket.Dup(ln)
	must(err)
	t.Cleanup(func() { unix.Close(fd) })
	must(unix.SetsockoptLinger(fd, unix.SOL_SOCKET, unix.SO_LINGER, &unix.Linger{Onoff: 1, Linger: int32(seconds)}))
	if way == "queued" {
		dialTo(t, ln)
	}
	stop, err := e.Listen(fd, nil, func(err error) { t.Error(err) })
	must(err)
	t.Cleanup(stop)
	if way == "inherited" {
		dialTo(t, ln)
	}
	return <-opened
}
