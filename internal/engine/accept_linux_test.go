package engine

import (
	"net"
	"path/filepath"
	"sync"
	"syscall"
	"testing"

	"github.com/tinehttp/tine/internal/socket"
	"golang.org/x/sys/unix"
)

// A queue that is longer than one turn's share brings a single event.
func TestEveryQueuedConnectionIsAccepted(t *testing.T) {
	for network, addr := range map[string]string{"tcp": "127.0.0.1:0", "unix": filepath.Join(t.TempDir(), "s")} {
		t.Run(network, func(t *testing.T) {
			ln, err := net.Listen(network, addr)
			if err != nil {
				t.Fatal(err)
			}
			defer ln.Close()
			fd, err := socket.Dup(ln.(syscall.Conn))
			if err != nil {
				t.Fatal(err)
			}
			defer unix.Close(fd)
			e, err := New(1, clock, new(sync.Pool), func(c *Conn) Protocol { return &echo{conn: c, work: func(*Conn, []byte) {}} })
			if err != nil {
				t.Fatal(err)
			}
			defer func() {
				e.CloseAll()
				<-e.Stop()
			}()

			var clients []net.Conn
			for range 2*acceptsPerTurn + 1 {
				clients = append(clients, dialTo(t, ln))
			}
			if n := queueLength(fd); n > len(clients) || (n > 0) != (network == "tcp") {
				t.Errorf("the queue's length is %d, with %d clients", n, len(clients))
			}
			stop, err := e.Listen(fd, nil, func(err error) { t.Error(err) })
			if err != nil {
				t.Fatal(err)
			}
			defer stop()
			for _, client := range clients {
				mustEcho(t, client, "queued")
			}
			mustEcho(t, dialTo(t, ln), "later")
		})
	}
}
