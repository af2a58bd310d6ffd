package transport

import (
	"io"
	"net"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tinehttp/tine/internal/limit"
	"github.com/tinehttp/tine/internal/stats"
)

// A queuer answers each byte of input with as much as Queue takes. Like HTTP/2, it counts as
// idle once its output is queued.
type queuer struct {
	multiplexes bool
	conn        atomic.Pointer[Conn]
}

func (q *queuer) OnReadable(c *Conn, _ *any) (keep bool) {
	q.conn.Store(c)
	if q.multiplexes {
		c.Switch(multiplexedQueuer{q})
		return true
	}
	return q.answer()
}

func (*queuer) Recover(*Conn, *any, any) {}

func (q *queuer) answer() (keep bool) {
	c := q.conn.Load()
	n, err := c.Poll(make([]byte, 1))
	if err != nil {
		c.Close(nil)
		return false
	}
	var w Writer
	w.Bind(c)
	return n == 0 || w.Queue(make([]byte, MaxQueued))
}

type multiplexedQueuer struct{ *queuer }

func (m multiplexedQueuer) OnReadable() (keep bool)                 { return m.answer() }
func (multiplexedQueuer) Activity() (limit.Activity, limit.Instant) { return limit.Idle, 0 }
func (multiplexedQueuer) CloseToNewStreams()                        {}

// The shedder takes idle connections first. That would cut this one's response short or,
// with a Multiplexer, free no descriptor until the client has stalled.
func TestConnectionWithUnsentOutputIsNotIdle(t *testing.T) {
	for name, multiplexes := range map[string]bool{"protocol": false, "multiplexer": true} {
		t.Run(name, func(t *testing.T) {
			q := &queuer{multiplexes: multiplexes}
			client := dialGroupOf(t, q)
			await := func(want limit.Activity) {
				t.Helper()
				for end := time.Now().Add(10 * time.Second); time.Now().Before(end); time.Sleep(time.Millisecond) {
					if c := q.conn.Load(); c != nil && c.describe(c.status.load()).Activity == want {
						return
					}
				}
				t.Fatalf("the connection's activity never became %d", want)
			}
			const requests = 4 << 10 // their answers overfill the socket
			if _, err := client.Write(make([]byte, requests)); err != nil {
				t.Fatal(err)
			}
			await(limit.Waiting)
			if _, err := io.CopyN(io.Discard, client, requests*MaxQueued); err != nil {
				t.Fatal(err)
			}
			await(limit.Idle)
			if c := q.conn.Load(); (c.status.load().activity() == multiplexed) != multiplexes {
				t.Errorf("its status is %#x afterwards", c.status.load())
			}
		})
	}
}

// dialGroupOf returns the client of a connection that protocol serves on the loop.
func dialGroupOf(t *testing.T, protocol Protocol) net.Conn {
	ln, err := net.Listen("unix", filepath.Join(t.TempDir(), "s"))
	if err != nil {
		t.Fatal(err)
	}
	shared := new(Shared)
	shared.Init()
	g := NewGroup(Config{
		Protocol: protocol, Shared: shared, Stats: new(stats.Block),
		HeadTimeout: time.Hour, MinRate: limit.MinRate{Stall: time.Hour},
	})
	served := make(chan error)
	go func() { served <- g.Serve(ln) }()
	t.Cleanup(func() {
		ln.Close()
		if err := <-served; err != nil {
			t.Error(err)
		}
		g.Abort()
		g.Wait(nil)
	})
	client, err := net.Dial("unix", ln.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { client.Close() })
	setDeadline(client, time.Now().Add(time.Minute))
	return client
}
