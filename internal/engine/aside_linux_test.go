package engine

import (
	"io"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/tinehttp/tine/internal/limit"
)

// asideEcho echoes each byte from RunAside, after calling work with it.
type asideEcho struct {
	neverQueues
	conn    *Conn
	prepare func(*Conn)
	work    func(in byte)
	calls   int // unguarded, so that the race detector sees calls that overlap
}

func (e *asideEcho) OnReadable(any) (limit.Instant, bool) {
	for {
		e.calls++
		in := make([]byte, 1)
		n, err := e.conn.TryRead(in)
		if n == 0 {
			return 0, err == nil
		}
		e.prepare(e.conn)
		resumed := e.conn.RunAside(func() {
			e.work(in[0])
			_, _ = e.conn.Write(in)
		})
		if !resumed {
			return 0, false // to be ignored
		}
	}
}

func TestRunAsideDoesNotHoldItsConnection(t *testing.T) {
	for name, prepare := range map[string]func(*Conn){
		"on the loop":         func(*Conn) {},
		"after BeginBlocking": (*Conn).BeginBlocking,
		"after a takeover": func(c *Conn) {
			c.BeginBlocking()
			for c.runner.endBlocking() {
				c.BeginBlocking()
				c.loop.baton.HandOver()
				runtime.Gosched()
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			forEachProcs(t, func(t *testing.T, procs int) {
				release := make(chan struct{})
				work := func(in byte) {
					switch in {
					case 'b':
						<-release
					case 'x':
						runtime.Goexit()
					}
				}
				conn := start(t, procs, func(c *Conn) Protocol { return &asideEcho{conn: c, prepare: prepare, work: work} })()
				_, _ = io.WriteString(conn, "bxbx")
				mustEcho(t, conn, "1")
				close(release)
				if err := expectBytes(conn, []byte("bb")); err != nil {
					t.Fatal(err)
				}
				mustEcho(t, conn, "2")
			})
		})
	}
}

func TestRunAsideRunsEachFunctionOnce(t *testing.T) {
	forEachProcs(t, func(t *testing.T, procs int) {
		var calls atomic.Int32
		work := func(byte) {
			if calls.Add(1)%5 == 0 {
				runtime.Gosched()
			}
		}
		dial := start(t, procs, func(c *Conn) Protocol { return &asideEcho{conn: c, prepare: func(*Conn) {}, work: work} })
		const clients, size = 8, 500
		var running sync.WaitGroup
		for range clients {
			conn := dial()
			running.Go(func() {
				if err := roundTrip(conn, string(make([]byte, size))); err != nil {
					t.Error(err)
				}
			})
		}
		running.Wait()
		if n := calls.Load(); n != clients*size {
			t.Errorf("%d calls, want %d", n, clients*size)
		}
	})
}
