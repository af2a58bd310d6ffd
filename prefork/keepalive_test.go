package prefork

import (
	"context"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"
)

// Shutdown is never called here, so only the end of keep-alives can close a connection.
func TestDrainClosesASilentConnectionButNotABusyOne(t *testing.T) {
	accepted, handling := make(chan struct{}, 2), make(chan struct{})
	server := &http.Server{
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			close(handling)
			body, _ := io.ReadAll(r.Body)
			_, _ = w.Write(body)
		}),
		ConnState: func(_ net.Conn, state http.ConnState) {
			if state == http.StateNew {
				accepted <- struct{}{}
			}
		},
	}
	defer server.Close()
	k, ln := watchKeepAlives(server), must(net.Listen("tcp", "127.0.0.1:0"))
	go func() { _ = server.Serve(ln) }()
	dial := func() net.Conn {
		conn := must(net.Dial("tcp", ln.Addr().String()))
		t.Cleanup(func() { conn.Close() })
		_ = conn.SetDeadline(time.Now().Add(30 * time.Second))
		<-accepted
		return conn
	}
	silent, busy := dial(), dial()
	must(io.WriteString(busy, "POST / HTTP/1.0\r\nContent-Length: 5\r\n\r\nwho"))
	<-handling

	k.end(context.Background(), time.Second, nil)
	if _, err := io.ReadAll(silent); err != nil {
		t.Errorf("the silent connection: %v", err)
	}
	must(io.WriteString(busy, "le"))
	if got := string(must(io.ReadAll(busy))); !strings.HasSuffix(got, "\r\n\r\nwhole") {
		t.Errorf("the busy connection got %q", got)
	}
}
