package fasthttputil_test

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"testing"
	"time"

	"github.com/valyala/fasthttp/fasthttputil"
)

func TestAPipeBuffersTimesOutAndCloses(t *testing.T) {
	pipe := fasthttputil.NewPipeConns()
	first := pipe.Conn1()
	second := pipe.Conn2()
	_ = first.SetReadDeadline(time.Now())
	if _, err := first.Read(make([]byte, 1)); !errors.Is(err, fasthttputil.ErrTimeout) || !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("a late read: %v", err)
	}
	fmt.Fprint(first, "left")
	if err := first.Close(); err != nil {
		t.Fatal(err)
	}
	if got, err := io.ReadAll(second); string(got) != "left" || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
	if _, err := fmt.Fprint(second, "x"); !errors.Is(err, fasthttputil.ErrConnectionClosed) {
		t.Errorf("after Close: %v", err)
	}
	if err := second.Close(); err != nil {
		t.Errorf("the other end's Close: %v", err)
	}
}

func TestAListenerGivesAddressesAndCloses(t *testing.T) {
	ln := fasthttputil.NewInmemoryListener()
	ln.SetLocalAddr(&net.TCPAddr{Port: 1})
	go func() {
		if conn, err := ln.Accept(); err == nil {
			fmt.Fprint(conn, conn.LocalAddr(), conn.RemoteAddr())
			conn.Close()
		}
	}()
	conn, err := ln.DialWithLocalAddr(&net.TCPAddr{Port: 2})
	if err != nil {
		t.Fatal(err)
	}
	if got, _ := io.ReadAll(conn); string(got) != ":1 :2" || conn.RemoteAddr().String() != ":1" {
		t.Errorf("the server saw %q, and the client %v", got, conn.RemoteAddr())
	}
	ln.Close()
	_, dialErr := ln.Dial()
	_, acceptErr := ln.Accept()
	for _, err := range []error{dialErr, acceptErr, ln.Close()} {
		if !errors.Is(err, fasthttputil.ErrInmemoryListenerClosed) || !errors.Is(err, net.ErrClosed) {
			t.Errorf("after Close: %v", err)
		}
	}
}
