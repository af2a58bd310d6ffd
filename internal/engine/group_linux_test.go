package engine

import (
	"bytes"
	"io"
	"net"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tinehttp/tine/internal/limit"
	"github.com/tinehttp/tine/internal/socket"
	"golang.org/x/sys/unix"
)

// A groupEcho reads one byte for each call, and answers by QueueWrite after calling work.
type groupEcho struct {
	neverQueues // more than a socket takes
	conn        *Conn
	work        func(c *Conn, in byte)
}

func (e *groupEcho) OnReadable(any) (limit.Instant, bool) {
	in := make([]byte, 1)
	n, err := e.conn.TryRead(in)
	if n > 0 {
		e.work(e.conn, in[0])
		e.conn.QueueWrite(answerTo(in[0]))
	}
	return 0, err == nil
}

// asksMuch gets an answer of which the loop's buffer holds only one.
const asksMuch = '+'

func answerTo(in byte) []byte {
	if in == asksMuch {
		return bytes.Repeat([]byte{in}, len(outputs{}.buf)/2+1)
	}
	return []byte{in}
}

// A groupTest has clients whose input comes in one batch of one loop.
type groupTest struct {
	t       *testing.T
	clients []net.Conn
	holder  net.Conn
	held    chan struct{}
}

const hold = '!'

func newGroupTest(t *testing.T, clients int, work func(c *Conn, in byte)) *groupTest {
	g := &groupTest{t: t, held: make(chan struct{})}
	dial := start(t, 1, func(c *Conn) Protocol {
		return &groupEcho{conn: c, work: func(c *Conn, in byte) {
			if in != hold {
				work(c, in)
				return
			}
			g.held <- struct{}{} // without BeginBlocking, so the loop stands still
			<-g.held
		}}
	})
	g.holder = dial()
	for range clients {
		g.clients = append(g.clients, dial())
	}
	return g
}

// send gives each client its text, and returns when the loop is free to read them.
func (g *groupTest) send(texts ...string) {
	write := func(conn net.Conn, text string) {
		if _, err := io.WriteString(conn, text); err != nil {
			g.t.Fatal(err)
		}
	}
	write(g.holder, string(hold))
	<-g.held
	for i, text := range texts {
		write(g.clients[i], text)
	}
	g.held <- struct{}{}
}

func (g *groupTest) expect(texts ...string) {
	g.t.Helper()
	for i, text := range texts {
		if err := expectBytes(g.clients[i], []byte(text)); err != nil {
			g.t.Fatalf("client %d: %v", i, err)
		}
	}
}

// until repeats a try, since a loop that has just been slow makes groups of one.
func until(t *testing.T, what string, try func() bool) {
	t.Helper()
	for range 1000 {
		if try() {
			return
		}
	}
	t.Fatalf("never saw %s", what)
}

// withAndWithoutRing runs a test for each way of making a group's system calls.
func withAndWithoutRing(t *testing.T, test func(t *testing.T)) {
	for _, setting := range []string{"on", "off"} {
		t.Run("io_uring "+setting, func(t *testing.T) {
			t.Setenv("TINE_IO_URING", setting)
			test(t)
		})
	}
}

func TestGroupSharesItsReadsAndWrites(t *testing.T) {
	withAndWithoutRing(t, func(t *testing.T) {
		var shared atomic.Bool
		g := newGroupTest(t, 3, func(c *Conn, in byte) {
			l := c.loop
			if in == 'b' && l.groupLeft == 1 && l.outputs.len == 1 && l.tasks[l.next].input != 0 {
				shared.Store(true)
			}
		})
		until(t, "a call between a queued write and input that was read ahead", func() bool {
			g.send("a", "b", "c")
			g.expect("a", "b", "c")
			return shared.Load()
		})
	})
}

func TestQueuedWriteLeavesWhenALaterProtocolBlocks(t *testing.T) {
	var answered, wasQueued atomic.Bool
	g := newGroupTest(t, 3, func(c *Conn, in byte) {
		if in == 'a' {
			return
		}
		if c.loop.outputs.len > 0 && in == 'b' {
			wasQueued.Store(true)
		}
		if c.loop.outputs.len > 0 && in == 'c' && !answered.Load() {
			t.Error("the write waits for a second protocol")
		}
		c.BeginBlocking()
		for !answered.Load() {
			time.Sleep(50 * time.Microsecond)
		}
	})
	until(t, "a write that was queued", func() bool {
		answered.Store(false)
		g.send("a", "b", "c")
		g.expect("a")
		answered.Store(true)
		g.expect("", "b", "c")
		return wasQueued.Load()
	})
}

func TestWriteThatTheGroupHasNoRoomForLeavesAlone(t *testing.T) {
	var wasFull atomic.Bool
	g := newGroupTest(t, 2, func(c *Conn, _ byte) {
		if out := &c.loop.outputs; out.used > len(out.buf)/2 {
			wasFull.Store(true)
		}
	})
	answer := string(answerTo(asksMuch))
	until(t, "a full buffer", func() bool {
		g.send(string(asksMuch), string(asksMuch))
		g.expect(answer, answer)
		return wasFull.Load()
	})
}

func TestSlowProtocolsDoNotHoldEachOthersWrites(t *testing.T) {
	var mostQueued atomic.Int64
	g := newGroupTest(t, groupSize, func(c *Conn, _ byte) {
		mostQueued.Store(max(mostQueued.Load(), int64(c.loop.outputs.len)))
		for end := clock.Now() + 300*time.Microsecond; clock.Now() < end; {
			continue
		}
	})
	texts := strings.Split(strings.Repeat("s", groupSize), "")
	for range 2 { // the first may find the pace of quick tasks
		mostQueued.Store(0)
		g.send(texts...)
		g.expect(texts...)
	}
	if n := mostQueued.Load(); n > 1 { // the quick call of the holder earns a group of two
		t.Errorf("%d writes waited for a slow protocol", n)
	}
}

// The protocol takes a byte at a time, so each input is still in use when more arrives.
func TestInputBehindWhatWasReadAheadIsNotLost(t *testing.T) {
	withAndWithoutRing(t, func(t *testing.T) {
		var g *groupTest
		g = newGroupTest(t, 2, func(_ *Conn, in byte) {
			if in == 'a' {
				_, _ = io.WriteString(g.clients[0], "de") // a failure shows below
			}
		})
		long := strings.Repeat("x", inputSize) + "yz"
		for range 3 {
			g.send("abc", long)
			g.expect("abcde", long)
		}
	})
}

func TestDetachReturnsWhatWasReadAhead(t *testing.T) {
	type result struct {
		conn  net.Conn
		early []byte
	}
	detached := make(chan result, 1)
	g := newGroupTest(t, 1, func(c *Conn, in byte) {
		if in != 'd' {
			return
		}
		conn, early, err := c.Detach()
		if err != nil {
			t.Error(err)
		}
		detached <- result{conn, early}
	})
	mustEcho(t, g.clients[0], "a") // a new connection reads for itself
	g.send("dearly")
	r := <-detached
	defer r.conn.Close()
	g.send("late")
	if err := expectBytes(r.conn, []byte("late")); err != nil || string(r.early) != "early" {
		t.Errorf("got %q, and then %v", r.early, err)
	}
}

func TestClosedConnectionGivesItsInputBack(t *testing.T) {
	loops := make(chan *loop, 1)
	g := newGroupTest(t, 1, func(c *Conn, in byte) {
		if in == 'c' {
			c.Close()
			loops <- c.loop
		}
	})
	mustEcho(t, g.clients[0], "a")
	g.send("c and more")
	inputs := &(<-loops).inputs
	for i := range inputs.each {
		if inputs.each[i].inUse.Load() {
			t.Errorf("input %d is still in use", i)
		}
	}
}

// A write that the loop makes late must not reach whoever has the descriptor by then.
func TestQueuedWriteOfAClosedConnectionIsDropped(t *testing.T) {
	withAndWithoutRing(t, func(t *testing.T) {
		until(t, "a write that was queued", func() (wasQueued bool) {
			t.Run("try", func(t *testing.T) { wasQueued = closeWhileQueued(t) })
			return wasQueued || t.Failed()
		})
	})
}

func closeWhileQueued(t *testing.T) (wasQueued bool) {
	near, far, err := socketPair()
	if err != nil {
		t.Fatal(err)
	}
	defer far.Close()
	stranger, err := socket.Dup(near.(*net.UnixConn))
	if err != nil {
		t.Fatal(err)
	}
	near.Close()
	reused := make(chan int, 1)
	g := newGroupTest(t, 2, func(c *Conn, in byte) {
		if out := &c.loop.outputs; in == 'b' && out.len == 1 {
			fd := int(out.conns[0].fd)
			out.conns[0].Close()
			if err := unix.Dup3(stranger, fd, unix.O_CLOEXEC); err != nil {
				t.Error(err)
			}
			reused <- fd
		}
	})
	for range 100 { // so that the loop finds its pace
		mustEcho(t, g.clients[0], "w")
	}
	g.send("a", "b")
	g.expect("", "b")
	wasQueued = len(reused) > 0
	if wasQueued {
		unix.Close(<-reused)
	}
	unix.Close(stranger)
	if got, _ := io.ReadAll(far); len(got) > 0 {
		t.Errorf("the descriptor's next owner got %q", got)
	}
	return wasQueued
}

// A bulkQueuer queues output at its first call, drops what is unsent, and closes at the next call.
type bulkQueuer struct {
	conn   *Conn
	output []byte
	queued bool
}

func (q *bulkQueuer) OnReadable(any) (limit.Instant, bool) {
	if q.queued {
		return 0, false
	}
	q.queued = true
	_, _ = q.conn.TryRead(make([]byte, 1)) // it finds nothing, so no input leads to the next call
	q.conn.QueueWrite(q.output)
	return 0, true
}

func (*bulkQueuer) OnUnsent([]byte) {}

// Only a call of OnReadable can set the idle deadline again.
func TestOnReadableFollowsOnUnsent(t *testing.T) {
	output := bytes.Repeat([]byte("output"), 4<<20)
	dial := start(t, 1, func(c *Conn) Protocol { return &bulkQueuer{conn: c, output: output} })
	got, err := io.ReadAll(dial())
	if err != nil || len(got) == 0 || len(got) == len(output) || !bytes.HasPrefix(output, got) {
		t.Errorf("got %d of %d bytes, and then %v", len(got), len(output), err)
	}
}
