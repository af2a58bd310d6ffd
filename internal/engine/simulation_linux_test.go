package engine

import (
	"bytes"
	"encoding/binary"
	"errors"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tinehttp/tine/internal/limit"
	"golang.org/x/sys/unix"
)

var simulationSeeds = flag.Uint64("seeds", 2, "how many seeds TestSimulation runs")

// A simulation runs the engine as it is shipped, on real sockets whose buffers are as small
// as the kernel allows. The seed decides what each client and handler does, and the
// scheduler how they interleave.
type simulation struct {
	t       *testing.T
	seed    uint64
	engine  *Engine
	tcp     net.Listener
	servers sync.WaitGroup

	mu     sync.Mutex
	ended  map[int32]*Conn // the last connection that had each descriptor
	counts map[string]int
}

// What a run must have met, or it has shown nothing.
const (
	shortRead  = "a request in pieces"
	emptyRead  = "a read with no input"
	shortWrite = "a short write"
	fullSocket = "a write with no room"
	peerReset  = "a reset"
	reusedFD   = "a reused descriptor"
	takeover   = "a takeover of the loop"
	shortQueue = "a queued write that was cut short"
	readAhead  = "input that was read ahead and taken in pieces"
)

func TestSimulation(t *testing.T) {
	forEachProcs(t, func(t *testing.T, procs int) {
		defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(procs))
		for seed := range *simulationSeeds {
			t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) { simulate(t, procs, seed) })
		}
	})
}

func simulate(t *testing.T, procs int, seed uint64) {
	s := &simulation{t: t, seed: seed, ended: map[int32]*Conn{}, counts: map[string]int{}}
	var err error
	s.tcp, err = net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer s.tcp.Close()
	s.engine, err = New(procs, clock, new(sync.Pool), s.open)
	if err != nil {
		t.Fatal(err)
	}
	const clients, visits = 12, 12
	var running sync.WaitGroup
	for client := range uint32(clients) {
		running.Go(func() {
			for i := uint32(0); i < visits && !t.Failed(); i++ {
				if err := s.visit(client*visits + i); err != nil {
					t.Errorf("connection %d: %v", client*visits+i, err)
				}
			}
		})
	}
	running.Wait()
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		s.servers.Wait() // with no CloseAll: the engine has to notice that each client has gone
		<-s.engine.Stop()
	}()
	select {
	case <-stopped:
	case <-time.After(simulationTimeout):
		t.Fatal("a connection has outlived its client")
	}
	for _, event := range []string{shortRead, emptyRead, shortWrite, fullSocket, peerReset, reusedFD, takeover, shortQueue, readAhead} {
		if s.counts[event] == 0 {
			t.Errorf("the run never met %s", event)
		}
	}
	t.Log(s.counts)
}

const simulationTimeout = 30 * time.Second

func (s *simulation) note(event string, happened bool) {
	if happened {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.counts[event]++
	}
}

// An order is a request. No two have the same answer.
type order struct{ Conn, Number, Size, Manner uint32 }

const orderSize = 16

// What a handler does before it answers.
const (
	atOnce = iota
	afterYielding
	afterSleeping
	afterCallingTheEngine // which takes a loop that runs meanwhile
	fromAnotherGoroutine
	manners
)

func (o order) wire() []byte {
	wire, _ := binary.Append(nil, binary.BigEndian, o)
	return wire
}

func (o order) answer() []byte {
	answer := make([]byte, o.Size)
	_, _ = rand.NewChaCha8([32]byte(append(o.wire(), o.wire()...))).Read(answer)
	return answer
}

func (s *simulation) connect(overTCP bool) (client net.Conn, err error) {
	var server net.Conn
	if overTCP {
		s.mu.Lock() // so that the two ends belong together
		client, err = net.Dial("tcp", s.tcp.Addr().String())
		if err == nil {
			server, err = s.tcp.Accept()
		}
		s.mu.Unlock()
	} else {
		client, server, err = socketPair()
	}
	if err != nil {
		return nil, err
	}
	if err := server.(interface{ SetWriteBuffer(int) error }).SetWriteBuffer(1); err != nil || !s.engine.Adopt(server) {
		return nil, errors.Join(errors.New("not adopted"), err)
	}
	return client, client.SetDeadline(time.Now().Add(simulationTimeout))
}

func socketPair() (a, b net.Conn, _ error) {
	fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, nil, err
	}
	fileA := os.NewFile(uintptr(fds[0]), "a")
	fileB := os.NewFile(uintptr(fds[1]), "b")
	defer fileA.Close()
	defer fileB.Close()
	a, errA := net.FileConn(fileA)
	b, errB := net.FileConn(fileB)
	return a, b, errors.Join(errA, errB)
}

// visit is one connection of a client, which sends its orders in pieces and checks each byte
// that comes back. One in three is reset in the middle of an answer.
func (s *simulation) visit(id uint32) error {
	random := rand.New(rand.NewPCG(s.seed, uint64(id)))
	var orders, want []byte
	for number := range 1 + random.Uint32N(8) {
		o := order{id, number, 1 + random.Uint32N(4<<random.IntN(14)), random.Uint32N(manners)}
		orders = append(orders, o.wire()...)
		want = append(want, o.answer()...)
	}
	conn, err := s.connect(random.IntN(4) == 0)
	if err != nil {
		return err
	}
	defer conn.Close()
	resets := random.IntN(3) == 0
	halfCloses := random.IntN(2) == 0
	for len(orders) > 0 {
		n, err := conn.Write(orders[:1+random.IntN(min(len(orders), 3*orderSize))])
		if err != nil {
			return err
		}
		orders = orders[n:]
		time.Sleep(time.Duration(random.IntN(2)) * 20 * time.Microsecond)
	}
	if halfCloses {
		_ = conn.(interface{ CloseWrite() error }).CloseWrite() // a failure shows below
	}
	if resets {
		want = want[:random.IntN(len(want))]
		if tcp, ok := conn.(*net.TCPConn); ok { // a Unix socket is reset by a close over unread input
			_ = tcp.SetLinger(0)
		}
	}
	if err := expectBytes(conn, want); err != nil || resets || !halfCloses {
		return err
	}
	if rest, err := io.ReadAll(conn); len(rest) > 0 || err != nil {
		return errors.Join(fmt.Errorf("%d bytes follow the last answer", len(rest)), err)
	}
	return nil
}

func expectBytes(conn net.Conn, want []byte) error {
	got := make([]byte, len(want))
	if n, err := io.ReadFull(conn, got); err != nil {
		return fmt.Errorf("after %d of %d bytes: %w", n, len(want), err)
	}
	if !bytes.Equal(got, want) {
		return errors.New("got bytes that are not its answers")
	}
	return nil
}

// A simServer is the protocol of a simulated connection.
type simServer struct {
	*simulation
	conn     *Conn
	fd       int32
	previous *Conn // the connection that had the descriptor before
	random   *rand.Rand
	input    []byte
	serving  atomic.Bool
}

func (s *simulation) open(conn *Conn) Protocol {
	s.servers.Add(1)
	s.mu.Lock()
	defer s.mu.Unlock()
	return &simServer{simulation: s, conn: conn, fd: conn.fd, previous: s.ended[conn.fd], random: rand.New(rand.NewPCG(s.seed, 0))}
}

func (c *simServer) OnReadable(any) (limit.Instant, bool) {
	if c.serving.Swap(true) {
		c.t.Error("calls to OnReadable overlap")
	}
	defer c.serving.Store(false)
	err := c.step()
	if err != nil {
		c.note(peerReset, errors.Is(err, unix.ECONNRESET) || errors.Is(err, unix.EPIPE))
		c.conn.Close() // before the next user of the descriptor calls it
		c.mu.Lock()
		defer c.mu.Unlock()
		c.ended[c.fd] = c.conn
		c.servers.Done()
	}
	return 0, err == nil
}

// step reads once, often less than has come, and answers the orders that are then whole.
func (c *simServer) step() error {
	piece := make([]byte, 1+c.random.IntN(4*orderSize))
	n, err := c.conn.TryRead(piece)
	c.note(emptyRead, n == 0 && err == nil)
	c.conn.mu.Lock()
	inPieces := c.conn.input != 0
	c.conn.mu.Unlock()
	c.note(readAhead, inPieces)
	for c.input = append(c.input, piece[:n]...); err == nil && len(c.input) > 0; {
		var o order
		if _, incomplete := binary.Decode(c.input, binary.BigEndian, &o); incomplete == nil {
			c.input = c.input[orderSize:]
			err = c.handle(o)
			continue
		}
		c.note(shortRead, true)
		if c.random.IntN(2) == 0 {
			break // to wait as an idle connection does
		}
		c.conn.BeginBlocking()
		n, err = c.conn.Read(piece)
		c.input = append(c.input, piece[:n]...)
	}
	return err
}

func (c *simServer) handle(o order) error {
	c.random = rand.New(rand.NewPCG(c.seed, uint64(o.Conn)<<32|uint64(o.Number)))
	c.callLate()
	c.conn.BeginBlocking()
	switch o.Manner {
	case afterYielding:
		runtime.Gosched()
	case afterSleeping:
		time.Sleep(100 * time.Microsecond)
	case afterCallingTheEngine:
		c.callTheEngine(order{Conn: ^o.Conn, Number: o.Number, Size: 64})
	case fromAnotherGoroutine:
		result := make(chan error)
		go func() {
			_, err := c.conn.Write(o.answer())
			result <- err
		}()
		return <-result
	}
	c.conn.EndBlocking()
	c.note(takeover, c.conn.runner.turn != 0)
	if len(c.input) == 0 && c.random.IntN(2) == 0 {
		c.conn.QueueWrite(o.answer())
		return nil
	}
	return c.write(o.answer())
}

func (c *simServer) OnUnsent(rest []byte) {
	if c.serving.Swap(true) {
		c.t.Error("OnUnsent overlaps another call")
	}
	defer c.serving.Store(false)
	_, err := c.conn.Write(rest)
	c.note(shortQueue, err == nil)
	if err != nil {
		c.conn.Close()
	}
}

func (c *simServer) write(answer []byte) error {
	for len(answer) > 0 {
		cut := c.random.IntN(len(answer) + 1)
		n, err := c.conn.TryWrite(answer[:cut], answer[cut:])
		if err != nil {
			return err
		}
		c.note(shortWrite, n > 0 && n < len(answer))
		answer = answer[n:]
		if n == 0 {
			c.note(fullSocket, true)
			c.conn.BeginBlocking()
			_, err := c.conn.Write(answer)
			return err
		}
	}
	return nil
}

func (c *simServer) callTheEngine(o order) {
	conn, err := c.connect(false)
	if err == nil {
		defer conn.Close()
		_, err = conn.Write(o.wire())
	}
	if err == nil {
		err = expectBytes(conn, o.answer())
	}
	if err != nil {
		c.t.Errorf("a call from within a handler: %v", err)
	}
}

// callLate makes the late calls of a goroutine that has kept the descriptor's last connection.
func (c *simServer) callLate() {
	c.note(reusedFD, c.previous != nil)
	if c.previous == nil {
		return
	}
	_, readErr := c.previous.TryRead(make([]byte, 1))
	_, writeErr := c.previous.Write([]byte("late"))
	for _, err := range []error{readErr, writeErr, c.previous.CloseWrite(), c.previous.Close()} {
		if !errors.Is(err, net.ErrClosed) {
			c.t.Errorf("a late call on a reused descriptor: %v", err)
		}
	}
	c.previous.Wake()
}
