package engine

import (
	"io"
	"net"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// A read stops at TCP's urgent mark, so there a short one has not emptied the socket (tcp(7)).
func TestInputBehindUrgentDataIsRead(t *testing.T) {
	blocked := make(chan *Conn)
	sent := make(chan struct{})
	conn := startEcho(t, 1, func(c *Conn, in []byte) {
		if string(in) == "<" {
			blocked <- c
			<-sent
		}
	})().(*net.TCPConn)
	mustEcho(t, conn, "so that it is watched")
	_, _ = io.WriteString(conn, "<")
	server := <-blocked
	raw, _ := conn.SyscallConn()
	_ = raw.Control(func(fd uintptr) { _ = unix.Sendto(int(fd), []byte("a!"), unix.MSG_OOB, nil) })
	_, _ = io.WriteString(conn, "b")
	// The last edge has to be spent before the protocol reads.
	for seen := false; !seen; time.Sleep(10 * time.Millisecond) {
		server.mu.Lock()
		seen = server.readable
		server.mu.Unlock()
	}
	close(sent)
	_ = conn.SetDeadline(time.Now().Add(10 * time.Second))
	if err := expectBytes(conn, []byte("<ab")); err != nil {
		t.Error(err)
	}
}
