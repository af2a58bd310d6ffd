package engine

import (
	"errors"
	"io"
	"net"
	"net/netip"
	"reflect"
	"sync"
	"testing"
	"time"

	"github.com/tinehttp/tine/internal/race"
)

// pair returns both ends of a connection whose protocol does nothing, after its first visit.
func pair(t *testing.T) (*Conn, net.Conn) {
	conns := make(chan *Conn)
	client := start(t, 1, func(c *Conn) Protocol {
		announce := sync.OnceFunc(func() {
			c.BeginBlocking()
			conns <- c
		})
		return protocolFunc(func() bool {
			_, err := c.TryRead(make([]byte, 1))
			announce()
			return err == nil
		})
	})()
	return <-conns, client
}

// The allocator's next size is 112 bytes, which is 16 MB more for a million connections.
func TestConnStaysInItsSizeClass(t *testing.T) {
	if size := reflect.TypeFor[Conn]().Size(); size > 96 {
		t.Errorf("a Conn has %d bytes, want at most 96", size)
	}
}

func TestBlockedRequestsAllocateNothingAndLeaveNothing(t *testing.T) {
	var server *Conn
	in := make([]byte, 1)
	client := start(t, 1, func(c *Conn) Protocol {
		server = c
		return protocolFunc(func() bool {
			n, err := c.TryRead(in)
			if n > 0 {
				c.BeginBlocking()
				c.WatchHangup(func() {})
				_ = c.SetDeadline(time.Now().Add(time.Hour))
				_, _ = c.Write(in)
				_, _ = c.Read(in)
				_ = c.SetDeadline(time.Time{})
				c.WatchHangup(nil)
				_, err = c.Write(in)
			}
			return err == nil
		})
	})()
	out := make([]byte, 1)
	allocs := testing.AllocsPerRun(200, func() {
		for range 2 {
			_, _ = client.Write(out)
			if _, err := client.Read(out); err != nil {
				t.Fatal(err)
			}
		}
	})
	if allocs != 0 && !race.Enabled {
		t.Errorf("%v allocations for a request", allocs)
	}
	awaitState(t, server, func() bool { return server.call == idle && server.extra == nil })
}

// awaitState returns when reached, which is called with c.mu held, reports true.
func awaitState(t *testing.T, c *Conn, reached func() bool) {
	t.Helper()
	for start := time.Now(); time.Since(start) < time.Minute; time.Sleep(time.Millisecond) {
		c.mu.Lock()
		done := reached()
		c.mu.Unlock()
		if done {
			return
		}
	}
	t.Fatal("the connection never reached the state")
}

func TestPeerIsKeptWhole(t *testing.T) {
	for _, text := range []string{"192.0.2.1:80", "[2001:db8::1]:65535", "[::ffff:192.0.2.1]:1", "[fe80::1%3]:443", "none"} {
		want, _ := netip.ParseAddrPort(text)
		var c Conn
		c.setPeer(want)
		if c.extra != nil {
			c.trimExtra()
		}
		if got := c.peer(); got != want {
			t.Errorf("got %v, want %v", got, want)
		}
	}
}

func TestWritesOfSeveralGoroutinesDoNotMix(t *testing.T) {
	c, client := pair(t)
	awaitState(t, c, func() bool { return c.call == idle })
	var writers sync.WaitGroup
	defer writers.Wait()

	// The first writer has to wait for a visit, which the locked loop cannot make.
	c.loop.mu.Lock()
	c.mu.Lock()
	c.spend(quantum)
	c.mu.Unlock()
	writers.Go(func() { _, _ = io.WriteString(c, "first") })
	awaitState(t, c, func() bool { return c.extra != nil })
	c.Recheck()
	writers.Go(func() { _, _ = io.WriteString(c, "second") })
	awaitState(t, c, func() bool { return c.spent > 0 || c.extra.waiters.next != nil })
	c.loop.mu.Unlock()

	if err := expectBytes(client, []byte("firstsecond")); err != nil {
		t.Error(err)
	}
}

func TestCloseReachesADetachedSocket(t *testing.T) {
	c, client := pair(t)
	detached, _, err := c.Detach()
	if err != nil {
		t.Fatal(err)
	}
	_, _ = io.WriteString(detached, "a")
	if err := c.Close(); err != nil {
		t.Error(err)
	}
	if got, err := io.ReadAll(client); string(got) != "a" || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
	if _, _, err := c.Detach(); !errors.Is(err, net.ErrClosed) {
		t.Errorf("a second Detach: %v", err)
	}
}

func TestTableGrowsByPagesAndReusesSlots(t *testing.T) {
	var conns table
	all := make([]Conn, 2*pageSlots+1)
	for range 2 {
		for i := range all {
			all[i].tag = conns.add(&all[i])
		}
		for i := range all {
			if conns.find(all[i].tag) != &all[i] {
				t.Fatalf("connection %d is lost", i)
			}
			conns.remove(all[i].tag)
		}
	}
	if conns.len() != 0 || len(conns.pages) != 3 {
		t.Errorf("%d connections in %d pages", conns.len(), len(conns.pages))
	}
}
