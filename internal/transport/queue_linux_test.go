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
	rest   io.ReadCloser

	sent     int
	answered *atomic.Int64 // by the handler
}

// eachFullSocket runs test with a client that has sent so many requests that the last one
// waits behind a queued write which the socket has cut short. If test reports that the
// socket was not full after all, it gets another client.
func eachFullSocket(t *testing.T, stall time.Duration, test func(t *testing.T, c *lazyClient) (wasFull bool)) {
	for _, d := range []st.Driver{st.Loop, st.LoopTLS} {
		for name, dial := range map[string]func(*st.Server) lazyClient{"HTTP1": dialLazily, "HTTP2": dialHTTP2Lazily} {
			t.Run(string(d)+"/"+name, func(t *testing.T) {
				for range 10 {
					var answered atomic.Int64
					s := serveLongAnswers(t, d, name == "HTTP2", stall, &answered)
					c := dial(s)
					c.answered = &answered
					byQueuedWrite := c.fillSocket(t)
					if byQueuedWrite && test(t, &c) {
						return
					}
					t.Log("another try; the write that waited was a queued one:", byQueuedWrite)
					c.rest.Close()
					_ = s.Drain() // so that its write waits no more; the test's end repeats it
				}
				t.Error("no queued write was ever cut short")
			})
		}
	}
}

func serveLongAnswers(t *testing.T, d st.Driver, http2 bool, stall time.Duration, answered *atomic.Int64) *st.Server {
	return st.Serve(t, d, &tine.Server{CleartextHTTP2: http2, StallTimeout: stall, Handler: func(ctx *tine.RequestCtx) {
		ctx.SetBodyString(longAnswer(string(ctx.Path())))
		answered.Add(1)
	}})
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

// waitingWrite reports whether a write waits for room, and whether that is a queued one.
func waitingWrite() (waits, isQueued bool) {
	stacks := make([]byte, 1<<20)
	stacks = stacks[:runtime.Stack(stacks, true)]
	return bytes.Contains(stacks, []byte("engine.(*Conn).awaitRoom")), bytes.Contains(stacks, []byte("transport.(*Conn).sendUnsent"))
}

// fillSocket sends requests until one is not answered. The write that holds it up need not be
// a queued one: two responses of HTTP/2 that share a write are too long for the queue.
func (c *lazyClient) fillSocket(t *testing.T) (byQueuedWrite bool) {
	for full := false; !full; {
		c.send("/" + strconv.Itoa(c.sent))
		c.sent++
		for spins := 0; !c.isAnswered() && spins < 1000; spins++ {
			runtime.Gosched()
		}
		st.Eventually(t, "an answer or a full socket", func() bool {
			if c.isAnswered() {
				return true
			}
			full, byQueuedWrite = waitingWrite()
			return full
		})
	}
	return byQueuedWrite
}

func (c *lazyClient) isAnswered() bool { return c.answered.Load() == int64(c.sent) }

func TestQueuedOutputThatTheSocketCutsShortArrivesWhole(t *testing.T) {
	eachFullSocket(t, time.Hour, func(_ *testing.T, c *lazyClient) bool {
		for number := range c.sent {
			c.expect(number, longAnswer("/"+strconv.Itoa(number)))
		}
		return true
	})
}

func TestClientThatNeverTakesQueuedOutputIsCut(t *testing.T) {
	eachFullSocket(t, 300*time.Millisecond, func(t *testing.T, c *lazyClient) (wasFull bool) {
		st.Eventually(t, "the stall", func() bool {
			_, isQueued := waitingWrite()
			return !isQueued
		})
		ended := make(chan error, 1)
		go func() {
			_, err := io.Copy(io.Discard, c.rest)
			ended <- err
		}()
		st.Eventually(t, "the end or an answer", func() bool { return len(ended) > 0 || c.isAnswered() })
		if len(ended) == 0 { // a late acknowledgement has made room
			return false
		}
		if err := <-ended; err == nil || st.IsTimeout(err) {
			t.Errorf("the connection ended with %v, want a reset", err)
		}
		return true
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
	handler := func(ctx *tine.RequestCtx) {
		if string(ctx.Path()) == "/hijack" {
			ctx.HijackSetNoResponse(true)
			ctx.Hijack(func(conn net.Conn) { _, _ = io.Copy(conn, conn) })
		}
	}
	direct := st.ServeFunc(t, st.LoopTLS, handler)
	proxied := st.Serve(t, st.LoopTLS, &tine.Server{Handler: handler, ProxyProtocol: true, TrustedProxies: loopback})
	for range 10 {
		for _, c := range []*st.Client{direct.Dial(), dialProxied(proxied, textHeader)} {
			c.Send(st.Get("/")).Expect(200, "")
			c.Send(st.Get("/hijack")).Send(early)
			st.ExpectText(t, c, early)
			st.ExpectText(t, c.Send("late"), "late")
			c.Close()
		}
	}
}

// A corkedConn gathers its writes while it has a cork.
type corkedConn struct {
	net.Conn
	cork *bytes.Buffer
}

func (c *corkedConn) Write(p []byte) (int, error) {
	if c.cork != nil {
		return c.cork.Write(p)
	}
	return c.Conn.Write(p)
}

// TLS holds the second request's record, so that is answered in the same visit, and at once.
func TestAnswersToRecordsThatCameTogetherStayInOrder(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	s := st.ServeFunc(t, st.LoopTLS, st.Echo)
	corked := &corkedConn{Conn: s.Connect()}
	first, second := s.ClientOn(corked), s.Dial()
	first.Send(st.Get("/")).Expect(200, "/")
	for range 100 {
		corked.cork = new(bytes.Buffer)
		first.Send(st.Get("/safe")).Send(st.Head("DELETE", "/unsafe"))
		st.Must(corked.cork.WriteTo(corked.Conn))
		corked.cork = nil
		second.Send(st.Get("/other")) // with one P, the loop finds both together
		first.Expect(200, "/safe")
		first.Expect(200, "/unsafe")
		second.Expect(200, "/other")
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
