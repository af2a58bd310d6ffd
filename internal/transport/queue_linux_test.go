package transport_test

import (
	"bytes"
	"fmt"
	"io"
	"net"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tinehttp/tine"
	st "github.com/tinehttp/tine/internal/servertest"
	"golang.org/x/sys/unix"
)

// A lazyClient makes requests one after another, and reads no response until it is told to.
type lazyClient struct {
	send   func(path string)
	expect func(number int, body string)
	rest   io.Reader
}

func eachLazyClient(t *testing.T, stall time.Duration, test func(t *testing.T, c lazyClient, answered *atomic.Int64)) {
	for _, d := range []st.Driver{st.Loop, st.LoopTLS} {
		for name, dial := range map[string]func(*st.Server) lazyClient{"HTTP1": dialLazily, "HTTP2": dialHTTP2Lazily} {
			t.Run(string(d)+"/"+name, func(t *testing.T) {
				var answered atomic.Int64
				server := &tine.Server{StallTimeout: stall, Handler: func(ctx *tine.RequestCtx) {
					ctx.SetBodyString(longAnswer(string(ctx.Path())))
					answered.Add(1)
				}}
				serve := st.Serve
				if name == "HTTP2" {
					serve = st.ServeHTTP2
				}
				test(t, dial(serve(t, d, server)), &answered)
			})
		}
	}
}

func longAnswer(path string) string { return strings.Repeat(path, 3500/len(path)) }

func dialLazily(s *st.Server) lazyClient {
	c := s.Dial()
	return lazyClient{
		send:   func(path string) { c.Send(st.Get(path)) },
		expect: func(_ int, body string) { c.Expect(200, body) },
		rest:   c,
	}
}

func dialHTTP2Lazily(s *st.Server) lazyClient {
	c := s.DialHTTP2()
	c.Check(c.WriteWindowUpdate(0, 1<<30))
	c.Sync()
	var ids []uint32
	return lazyClient{
		send:   func(path string) { ids = append(ids, c.Get(path)) },
		expect: func(number int, body string) { c.Expect(ids[number], 200, body) },
		rest:   c.Conn,
	}
}

func isSendingUnsent() bool {
	stacks := make([]byte, 1<<20)
	return bytes.Contains(stacks[:runtime.Stack(stacks, true)], []byte("transport.(*Conn).sendUnsent"))
}

// fillSocket returns the number of requests, of which the last one waits behind a queued
// write that the socket has cut short.
func fillSocket(t *testing.T, c lazyClient, answered *atomic.Int64) (sent int) {
	for full := false; !full; {
		c.send("/" + strconv.Itoa(sent))
		sent++
		for spins := 0; answered.Load() < int64(sent) && spins < 1000; spins++ {
			runtime.Gosched()
		}
		st.Eventually(t, "an answer or a full socket", func() bool {
			full = answered.Load() < int64(sent) && isSendingUnsent()
			return full || answered.Load() == int64(sent)
		})
	}
	return sent
}

func TestQueuedOutputThatTheSocketCutsShortArrivesWhole(t *testing.T) {
	eachLazyClient(t, time.Hour, func(t *testing.T, c lazyClient, answered *atomic.Int64) {
		for number := range fillSocket(t, c, answered) {
			c.expect(number, longAnswer("/"+strconv.Itoa(number)))
		}
	})
}

func TestClientThatNeverTakesQueuedOutputIsCut(t *testing.T) {
	eachLazyClient(t, 300*time.Millisecond, func(t *testing.T, c lazyClient, answered *atomic.Int64) {
		fillSocket(t, c, answered)
		st.Eventually(t, "the stall", func() bool { return !isSendingUnsent() })
		if _, err := io.Copy(io.Discard, c.rest); err == nil || st.IsTimeout(err) {
			t.Errorf("the connection ended with %v, want a reset", err)
		}
	})
}

// Any handler may end the process, so none may run while such an answer waits.
func TestAnswerToAnUnsafeMethodLeavesBeforeAnotherHandlerRuns(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	for _, http2 := range []bool{false, true} {
		t.Run(fmt.Sprint("HTTP2=", http2), func(t *testing.T) {
			var firstClient, firstServed atomic.Int64
			arrived := make(chan int, 1) // of the first answer, when the second handler runs
			s := st.ServeHTTP2(t, st.Loop, &tine.Server{Handler: func(ctx *tine.RequestCtx) {
				switch {
				case string(ctx.Path()) == "/first":
					firstServed.Store(1)
				case firstServed.Swap(0) == 1:
					arrived <- st.Must(unix.IoctlGetInt(int(firstClient.Load()), unix.SIOCINQ))
				default:
					arrived <- -1
				}
			}})
			first, request := dialFirst(s, http2)
			_ = st.Must(first.SyscallConn()).Control(func(fd uintptr) { firstClient.Store(int64(fd)) })
			second := s.Dial()
			held := map[string]int{}
			for i := range 400 {
				method := [...]string{"GET", "DELETE"}[i%2]
				firstServed.Store(0)
				receive := request(method) // with one P, the loop runs only once both have been sent
				second.Send(st.Get("/second"))
				if <-arrived == 0 {
					held[method]++
				}
				receive()
				second.Expect(200, "")
			}
			// A loop that is preempted can be overtaken by the next handler.
			if held["GET"] < 50 || held["DELETE"] > 10 {
				t.Errorf("of 200 answers to each method, these waited: %v", held)
			}
		})
	}
}

func dialFirst(s *st.Server, http2 bool) (_ *net.TCPConn, request func(method string) (receive func())) {
	if !http2 {
		c := s.Dial()
		return c.Conn.(*net.TCPConn), func(method string) func() {
			c.Send(st.Head(method, "/first"))
			return func() { c.Expect(200, "") }
		}
	}
	c := s.DialHTTP2()
	c.Sync()
	return c.Conn.(*net.TCPConn), func(method string) func() {
		id := c.Open(true, st.H2Request(method, "/first"))
		return func() { c.Expect(id, 200, "") }
	}
}

// TLS reads a little at a time, so part of what the loop has read ahead is still with the loop.
func TestHijackerGetsTheRecordsThatWereReadAhead(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	early := strings.Repeat("early", 1200)
	s := st.ServeFunc(t, st.LoopTLS, func(ctx *tine.RequestCtx) {
		if string(ctx.Path()) == "/hijack" {
			ctx.HijackSetNoResponse(true)
			ctx.Hijack(func(conn net.Conn) { _, _ = io.Copy(conn, conn) })
		}
	})
	for range 10 {
		c := s.Dial()
		c.Send(st.Get("/")).Expect(200, "")
		c.Send(st.Get("/hijack")).Send(early)
		st.ExpectText(t, c, early)
		st.ExpectText(t, c.Send("late"), "late")
		c.Close()
	}
}

// A hook may close a connection that it is told is idle, so the answer must have left by then.
func TestIdleIsReportedOnceTheQueuedAnswerHasLeft(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	const clients, rounds = 8, 50
	for _, d := range []st.Driver{st.Loop, st.LoopTLS} {
		t.Run(string(d), func(t *testing.T) {
			var mu sync.Mutex
			states := map[net.Conn][]tine.ConnState{}
			var active, overlaps int
			closed := make(chan []tine.ConnState, clients)
			want := slices.Concat([]tine.ConnState{tine.StateNew},
				slices.Repeat([]tine.ConnState{tine.StateActive, tine.StateIdle}, rounds), []tine.ConnState{tine.StateClosed})
			s := st.Serve(t, d, &tine.Server{
				Handler: func(ctx *tine.RequestCtx) { ctx.SetBodyString("answer") },
				ConnState: func(conn net.Conn, state tine.ConnState) {
					mu.Lock()
					defer mu.Unlock()
					states[conn] = append(states[conn], state)
					switch state {
					case tine.StateActive:
						overlaps += min(active, 1)
						active++
					case tine.StateIdle:
						active--
						if len(states[conn]) == len(want)-1 {
							conn.Close()
						}
					case tine.StateClosed:
						closed <- states[conn]
					}
				},
			})
			var conns []*st.Client
			for range clients {
				conns = append(conns, s.Dial())
			}
			for range rounds {
				for _, c := range conns { // with one P, the loop finds them all together
					c.Send(st.Get("/"))
				}
				for _, c := range conns {
					c.Expect(200, "answer")
				}
			}
			for range clients {
				if got := <-closed; !slices.Equal(got, want) {
					t.Errorf("the hook was told %v", got)
				}
			}
			if overlaps < rounds {
				t.Errorf("only %d requests began while another's answer was queued", overlaps)
			}
		})
	}
}
