package engine

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tinehttp/tine/internal/leaktest"
	"github.com/tinehttp/tine/internal/limit"
	"golang.org/x/sys/unix"
)

func TestMain(m *testing.M) { leaktest.Main(m) }

var clock = func() *limit.Clock {
	c := new(limit.Clock)
	c.Init()
	return c
}()

// neverQueues is part of each Protocol that does without QueueWrite.
type neverQueues struct{}

func (neverQueues) OnUnsent([]byte) { panic("nothing was queued") }

// echo answers each read with the same bytes, after calling work with them.
type echo struct {
	neverQueues
	conn *Conn
	work func(c *Conn, in []byte)
	idle time.Time
}

func (e *echo) OnReadable(any) (limit.Instant, bool) {
	buf := make([]byte, 64)
	n, err := e.conn.TryRead(buf)
	if n > 0 {
		e.conn.BeginBlocking()
		e.work(e.conn, buf[:n])
		_, err = e.conn.Write(buf[:n])
	}
	return clock.InstantOf(e.idle), err == nil && (e.idle.IsZero() || time.Now().Before(e.idle))
}

func start(t *testing.T, procs int, open func(*Conn) Protocol) (dial func() net.Conn) {
	t.Helper()
	before := runtime.GOMAXPROCS(procs)
	e, err := New(procs, clock, new(sync.Pool), open)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		e.CloseAll()
		<-e.Stop()
		runtime.GOMAXPROCS(before)
	})
	ln, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { ln.Close() })
	return func() net.Conn {
		client := dialTo(t, ln)
		if conn, err := ln.Accept(); err != nil || !e.Adopt(conn) {
			t.Fatalf("not adopted: %v", err)
		}
		return client
	}
}

func dialTo(t *testing.T, ln net.Listener) net.Conn {
	t.Helper()
	client, err := net.Dial(ln.Addr().Network(), ln.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { client.Close() })
	_ = client.SetDeadline(time.Now().Add(time.Minute))
	return client
}

func startEcho(t *testing.T, procs int, work func(*Conn, []byte)) (dial func() net.Conn) {
	return start(t, procs, func(c *Conn) Protocol { return &echo{conn: c, work: work} })
}

func roundTrip(conn net.Conn, text string) error {
	if _, err := io.WriteString(conn, text); err != nil {
		return err
	}
	got := make([]byte, len(text))
	if _, err := io.ReadFull(conn, got); err != nil {
		return err
	}
	if string(got) != text {
		return fmt.Errorf("got %q, want %q", got, text)
	}
	return nil
}

func mustEcho(t *testing.T, conn net.Conn, text string) {
	t.Helper()
	if err := roundTrip(conn, text); err != nil {
		t.Fatal(err)
	}
}

func forEachProcs(t *testing.T, test func(t *testing.T, procs int)) {
	for _, procs := range []int{1, 2, 4} {
		t.Run(fmt.Sprint(procs, "P"), func(t *testing.T) { test(t, procs) })
	}
}

func TestBlockedProtocolDoesNotHoldTheLoop(t *testing.T) {
	ways := map[string]func(release *os.File, released *atomic.Bool){
		"parked": func(release *os.File, _ *atomic.Bool) { _, _ = release.Read(make([]byte, 1)) },
		"in a system call": func(release *os.File, released *atomic.Bool) {
			for fds := []unix.PollFd{{Fd: int32(release.Fd()), Events: unix.POLLIN}}; !released.Load(); {
				_, _ = unix.Poll(fds, -1)
			}
		},
		"computing": func(_ *os.File, released *atomic.Bool) {
			for !released.Load() {
				continue
			}
		},
	}
	for name, block := range ways {
		t.Run(name, func(t *testing.T) {
			forEachProcs(t, func(t *testing.T, procs int) {
				r, w, err := os.Pipe()
				if err != nil {
					t.Fatal(err)
				}
				defer r.Close()
				var released atomic.Bool
				entered := make(chan struct{})
				dial := startEcho(t, procs, func(_ *Conn, in []byte) {
					if string(in) == "block" {
						close(entered)
						block(r, &released)
					}
				})
				blocked := dial()
				result := make(chan error)
				go func() { result <- roundTrip(blocked, "block") }()
				<-entered
				for range procs { // one for each loop
					mustEcho(t, dial(), "other")
				}
				released.Store(true)
				w.Close()
				if err := <-result; err != nil {
					t.Fatal(err)
				}
				mustEcho(t, blocked, "back on the loop")
			})
		})
	}
}

// With several Ps the watchdog would step in too, but only at its second look, after 1 ms or
// more. One quicker try is enough to show that the wait did not depend on it.
func TestWaitHandsTheLoopOverAtOnce(t *testing.T) {
	quickest := time.Hour
	for try := 0; try < 200 && quickest >= time.Millisecond; try++ {
		t.Run("try", func(t *testing.T) {
			conn := startEcho(t, 2, func(c *Conn, _ []byte) {
				start := time.Now()
				c.mu.Lock()
				c.spend(quantum) // so that only a visit of the loop ends the wait
				c.await(0)
				took := time.Since(start)
				if c.exhausted() {
					took = time.Hour // it has returned early
				}
				c.mu.Unlock()
				quickest = min(quickest, took)
			})()
			mustEcho(t, conn, "a")
		})
	}
	if quickest >= time.Millisecond {
		t.Errorf("the quickest takeover took %v", quickest)
	}
}

func TestEveryAnswerReachesItsOwnConnection(t *testing.T) {
	forEachProcs(t, func(t *testing.T, procs int) {
		var calls atomic.Int32
		dial := startEcho(t, procs, func(c *Conn, _ []byte) {
			switch calls.Add(1) % 7 {
			case 0:
				runtime.Gosched()
			case 1:
				time.Sleep(50 * time.Microsecond)
			case 2:
				c.EndBlocking()
				runtime.Gosched()
				c.BeginBlocking()
			}
		})
		var clients sync.WaitGroup
		for client := range 32 {
			conn := dial()
			clients.Go(func() {
				for i := range 200 {
					if err := roundTrip(conn, fmt.Sprintf("%d/%d", client, i)); err != nil {
						t.Error(err)
						return
					}
				}
			})
		}
		clients.Wait()
	})
}

func TestGoexitInAProtocol(t *testing.T) {
	forEachProcs(t, func(t *testing.T, procs int) {
		dial := startEcho(t, procs, func(_ *Conn, in []byte) {
			if string(in) == "exit" {
				runtime.Goexit()
			}
		})
		for range 2 * procs {
			if err := roundTrip(dial(), "exit"); !errors.Is(err, io.EOF) {
				t.Fatalf("got %v, want the connection closed", err)
			}
		}
		for range procs {
			mustEcho(t, dial(), "alive")
		}
	})
}

func TestLateCallsMissAReusedDescriptor(t *testing.T) {
	type seen struct {
		conn *Conn
		fd   int32
	}
	conns := make(chan seen, 2)
	dial := startEcho(t, 1, func(c *Conn, _ []byte) { conns <- seen{c, c.fd} })
	mustEcho(t, dial(), "a")
	first := <-conns
	first.conn.Close()

	// Whatever takes the number next, a late call must not touch it.
	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer r.Close()
	defer w.Close()
	other := dial()
	if _, err := first.conn.Write([]byte("late")); !errors.Is(err, net.ErrClosed) {
		t.Errorf("late write: %v", err)
	}
	if err := first.conn.Close(); !errors.Is(err, net.ErrClosed) {
		t.Errorf("second close: %v", err)
	}
	mustEcho(t, other, "b")
}

func TestLateEventMissesAReusedSlot(t *testing.T) {
	var conns table
	first := new(Conn)
	second := new(Conn)
	first.tag = conns.add(first)
	conns.remove(first.tag)
	second.tag = conns.add(second)
	if first.tag.slot != second.tag.slot || conns.find(first.tag) != nil || conns.find(second.tag) != second {
		t.Errorf("tags %v and %v are not told apart", first.tag, second.tag)
	}
}

func TestNearerDeadlineIsNotHeldByAFartherOne(t *testing.T) {
	var opened atomic.Int32
	dial := start(t, 1, func(c *Conn) Protocol {
		wait := []time.Duration{time.Hour, 60 * time.Millisecond, 20 * time.Millisecond}[opened.Add(1)-1]
		return &echo{conn: c, work: func(*Conn, []byte) {}, idle: time.Now().Add(wait)}
	})
	far := dial()
	near := dial()
	nearest := dial()
	for _, conn := range []net.Conn{nearest, near} {
		if _, err := conn.Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
			t.Fatalf("got %v, want the connection closed", err)
		}
	}
	mustEcho(t, far, "still open")
}

func TestNewDeadlineReachesAWaitingRead(t *testing.T) {
	conns := make(chan *Conn)
	results := make(chan error, 1)
	dial := startEcho(t, 1, func(c *Conn, _ []byte) {
		conns <- c
		_, err := c.Read(make([]byte, 1))
		results <- err
	})
	go func() { _ = (<-conns).SetReadDeadline(time.Now().Add(10 * time.Millisecond)) }()
	mustEcho(t, dial(), "a")
	if err := <-results; !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("got %v", err)
	}
}

func TestSignalsDoNotDisturbTheLoop(t *testing.T) {
	conn := startEcho(t, 1, func(*Conn, []byte) {})()
	for range 500 {
		if err := unix.Kill(os.Getpid(), unix.SIGURG); err != nil {
			t.Fatal(err)
		}
		mustEcho(t, conn, "a")
	}
}
