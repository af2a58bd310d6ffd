package h2server

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"reflect"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	xnet "golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"

	"github.com/tinehttp/tine/internal/fields"
	"github.com/tinehttp/tine/internal/http2"
	"github.com/tinehttp/tine/internal/limit"
	"github.com/tinehttp/tine/internal/stats"
	"github.com/tinehttp/tine/internal/stream"
	"github.com/tinehttp/tine/internal/transport"
)

// A stepper drives a connection by hand, on one goroutine: no worker starts by itself.
type stepper struct {
	*conn
	socket recorder
	seen   strings.Builder // the requests that have been served
}

// A recorder is a socket that takes all output.
type recorder struct {
	net.Conn
	output bytes.Buffer
}

func (r *recorder) Write(p []byte) (int, error) { return r.output.Write(p) }

type protocolFunc func(*transport.Conn)

func (f protocolFunc) OnReadable(c *transport.Conn, _ *any) bool {
	f(c)
	c.Close(nil)
	return false
}

func withStepper(test func(*stepper)) {
	var shared transport.Shared
	shared.Init()
	budget := new(limit.Budget)
	budget.SetLimit(1 << 30)
	p, counts, rate := new(stepper), new(stats.Block), limit.MinRate{Stall: time.Hour}
	srv := New(Config{
		NewExchange: func() stream.Exchange { return &echoExchange{seen: &p.seen} },
		Budget:      budget, Clock: &shared.Clock, Stats: counts,
		MaxHeadSize: 1 << 10, HeadTimeout: time.Hour, IdleTimeout: time.Hour, MinRate: rate,
	})
	p.socket.Conn, _ = net.Pipe()
	group := transport.NewGroup(transport.Config{
		Shared: &shared, Stats: counts, HeadTimeout: time.Hour, MinRate: rate,
		Protocol: protocolFunc(func(t *transport.Conn) {
			p.conn = srv.newConn(t)
			p.starting = true
			p.beginBatch(p.newBatch())
			test(p)
		}),
	})
	_ = group.ServeConn(&p.socket) // the protocol closes it without a cause
}

// feed overwrites the input afterwards, as the next read would.
func (p *stepper) feed(in []byte) {
	in = bytes.Clone(in)
	p.receive(in)
	clear(in)
}

func (p *stepper) feedFrames(write func(*xnet.Framer)) {
	var wire bytes.Buffer
	if p.stage == beforePreface {
		wire.WriteString(http2.Preface)
		wire.Write(http2.AppendSettings(nil))
	}
	write(xnet.NewFramer(&wire, nil))
	p.feed(wire.Bytes())
}

// An echoExchange records each request, and answers with its body.
type echoExchange struct {
	stream.Exchange
	seen *strings.Builder
}

func (e *echoExchange) Serve(req *stream.Request, fault error) (*stream.Response, []byte) {
	var body []byte
	if fault == nil {
		body, fault = io.ReadAll(bodyReader{req.Stream})
		e.seen.Write(req.Head.Bytes)
	}
	fmt.Fprintf(e.seen, "%s|%v|", body, fault)
	if trailer := req.Stream.Trailer(); trailer != nil {
		e.seen.Write(trailer.Bytes)
	}
	return &stream.Response{Head: new(fields.Response), Framing: fields.Framing{Length: int64(len(body))}}, body
}

func (*echoExchange) End() bool         { return false }
func (*echoExchange) Recover(value any) { panic(value) }

type bodyReader struct{ stream.Stream }

func (r bodyReader) Read(p []byte) (int, error) { return r.ReadBody(p) }

func block(pairs ...string) []byte {
	var out bytes.Buffer
	encoder := hpack.NewEncoder(&out)
	for i := 0; i < len(pairs); i += 2 {
		_ = encoder.WriteField(hpack.HeaderField{Name: pairs[i], Value: pairs[i+1]})
	}
	return out.Bytes()
}

func writePost(f *xnet.Framer, id uint32) {
	head := block(":method", "POST", ":scheme", "http", ":path", "/", ":authority", "h")
	_ = f.WriteHeaders(xnet.HeadersFrameParam{StreamID: id, BlockFragment: head, EndHeaders: true})
}

func conversation() []byte {
	wire := bytes.NewBufferString(http2.Preface)
	f := xnet.NewFramer(wire, nil)
	head := block(":method", "POST", ":scheme", "http", ":path", "/a", ":authority", "h", "cookie", "a", "x", "y", "cookie", "b")
	_ = f.WriteSettings()
	_ = f.WriteHeaders(xnet.HeadersFrameParam{StreamID: 1, BlockFragment: head[:7], PadLength: 3})
	_ = f.WriteContinuation(1, true, head[7:])
	_ = f.WriteHeaders(xnet.HeadersFrameParam{StreamID: 3, BlockFragment: block(":method", "CONNECT", ":authority", "h:1"), EndHeaders: true})
	_ = f.WriteData(1, false, []byte("one"))
	_ = f.WriteData(3, true, []byte("two"))
	_ = f.WriteHeaders(xnet.HeadersFrameParam{StreamID: 1, BlockFragment: block("t", "v"), EndHeaders: true, EndStream: true})
	return wire.Bytes()
}

// play returns the requests that the input holds, and all that the server sends.
func play(t *testing.T, pieces ...[]byte) (requests string, output []byte) {
	withStepper(func(p *stepper) {
		p.credit = maxCredit
		for _, piece := range pieces {
			p.feed(piece)
		}
		p.endInput()
		p.endBatch()
		w := p.server.newWorker()
		w.conn = p.conn
		w.work()
		p.finishOutput()
		// The whole allowance is free only if the account holds nothing.
		var probe limit.Reservation
		probe.Init(&p.account)
		probe.Charge(limit.Allowance)
		if p.config.Budget.Used() != 0 || p.uncharged != 0 || p.queuedBytes != 0 || p.uploads != 0 {
			t.Fatalf("left over: %d bytes charged, %d on credit, %d queued, %d uploads", p.config.Budget.Used(), p.uncharged, p.queuedBytes, p.uploads)
		}
		requests, output = p.seen.String(), p.socket.output.Bytes()
	})
	return requests, output
}

func TestInputMayBeCutAnywhere(t *testing.T) {
	const want = "POST /a h HTTP/2.0\r\nhost: h\r\nx: y\r\ncookie: a; b\r\n\r\none|<nil>|t: v\r\n\r\n" +
		"CONNECT h:1 HTTP/2.0\r\nhost: h:1\r\n\r\ntwo|<nil>|"
	wire := conversation()
	_, whole := play(t, wire)
	for cut := range wire {
		got, output := play(t, wire[:cut], wire[cut:cut+1], wire[cut+1:])
		if got != want || !bytes.Equal(output, whole) {
			t.Fatalf("cut at %d: got %q and the output %q", cut, got, output)
		}
	}
}

// Wherever the input is cut, the same requests come of it, and the answer is frames that a client can read.
func FuzzFrames(f *testing.F) {
	seed := bytes.NewBuffer(conversation()[len(http2.Preface):])
	f.Add(bytes.Clone(seed.Bytes()), uint(30))
	w := xnet.NewFramer(seed, nil)
	put := block(":method", "PUT", ":scheme", "http", ":path", "/", "content-length", "1")
	_ = w.WriteSettings(xnet.Setting{ID: xnet.SettingInitialWindowSize, Val: 2}, xnet.Setting{ID: xnet.SettingHeaderTableSize})
	_ = w.WriteHeaders(xnet.HeadersFrameParam{StreamID: 5, BlockFragment: put, EndHeaders: true})
	_ = w.WriteDataPadded(5, true, []byte("a"), make([]byte, 3))
	_ = w.WriteWindowUpdate(1, 1)
	_ = w.WritePriority(7, xnet.PriorityParam{StreamDep: 1})
	_ = w.WritePing(false, [8]byte{})
	_ = w.WriteRSTStream(3, xnet.ErrCodeCancel)
	_ = w.WriteGoAway(0, xnet.ErrCodeNo, nil)
	f.Add(seed.Bytes(), uint(100))
	f.Fuzz(func(t *testing.T, frames []byte, cut uint) {
		wire := append([]byte(http2.Preface), frames...)
		cut %= uint(len(wire))
		requests, output := play(t, wire)
		if inTwo, _ := play(t, wire[:cut], wire[cut:]); inTwo != requests {
			t.Fatalf("cut at %d:\n  cut %q\nwhole %q", cut, inTwo, requests)
		}
		checkOutput(t, output)
	})
}

func checkOutput(t *testing.T, output []byte) {
	r := xnet.NewFramer(nil, bytes.NewReader(output))
	r.ReadMetaHeaders = hpack.NewDecoder(4096, nil)
	answered, ended := map[uint32]bool{}, map[uint32]bool{}
	for {
		f, err := r.ReadFrame()
		if errors.Is(err, io.EOF) {
			return
		} else if err != nil {
			t.Fatalf("the output %q: %v", output, err)
		}
		id, inTurn := f.Header().StreamID, true
		switch f := f.(type) {
		case *xnet.MetaHeadersFrame:
			inTurn = id%2 == 1 && !ended[id] && !answered[id]
			answered[id] = f.PseudoValue("status") != "100"
			ended[id] = f.StreamEnded()
		case *xnet.DataFrame:
			inTurn = answered[id] && !ended[id]
			ended[id] = f.StreamEnded()
		case *xnet.RSTStreamFrame:
			ended[id] = true
		}
		if !inTurn {
			t.Fatalf("%v is out of turn in %q", f, output)
		}
	}
}

func TestOutputStaysSmallHoweverManyStreamsWait(t *testing.T) {
	withStepper(func(p *stepper) {
		p.feedFrames(func(f *xnet.Framer) {
			_ = f.WriteWindowUpdate(0, 1<<30)
			for i := range uint32(maxStreams) {
				writePost(f, 2*i+1)
			}
		})
		p.mu.Lock()
		defer p.mu.Unlock()
		for s := range p.all() {
			p.dequeue(s)
			go s.sendPlain(&stream.Response{Head: new(fields.Response)}, make([]byte, stream.MaxPlainBody))
		}
		for p.open > 0 {
			if len(p.pending) > 160<<10 {
				t.Fatalf("%d bytes wait for one write", len(p.pending))
			}
			if len(p.waiting) == p.open && p.canWrite() { // no stream can add any more
				p.write()
			}
			p.mu.Unlock()
			runtime.Gosched()
			p.mu.Lock()
		}
		if p.promised != 0 || p.sent != maxStreams*stream.MaxPlainBody {
			t.Errorf("%d bytes were sent, and %d are promised", p.sent, p.promised)
		}
	})
}

// Or a client that does not read could pile up heads, by resetting their streams.
func TestHeldHeadWaitsForRoomInTheOutput(t *testing.T) {
	withStepper(func(p *stepper) {
		p.feedFrames(func(f *xnet.Framer) { writePost(f, 1) })
		p.setOutput(append(p.output(fullOutput), make([]byte, fullOutput)...))
		s := p.find(1)
		_ = s.WriteHead(&stream.Response{Head: new(fields.Response), Gradual: true})
		isHeld := func() bool {
			s.endHold(s.held)
			s.lock()
			defer s.unlock()
			return s.progress == headHeld
		}
		heldWhileFull := isHeld()
		p.awaitOutput()
		if heldAfterwards := isHeld(); !heldWhileFull || heldAfterwards {
			t.Errorf("held while the output is full: %v; afterwards: %v", heldWhileFull, heldAfterwards)
		}
	})
}

func TestDeadlineThatComesJustBeforeAWaitHolds(t *testing.T) {
	withStepper(func(p *stepper) {
		p.feedFrames(func(f *xnet.Framer) { writePost(f, 1) })
		s := p.find(1)
		_ = s.SetReadDeadline(time.Unix(1, 0))
		if err := s.AwaitBody(); !errors.Is(err, stream.ErrBodyTimeout) {
			t.Errorf("got %v", err)
		}
	})
}

func TestFewerAcknowledgementsWaitWhileTheBudgetIsFull(t *testing.T) {
	for _, full := range []bool{false, true} {
		withStepper(func(p *stepper) {
			if full {
				p.server.newConn(p.transport).memory.Charge(1 << 28)
				p.config.Budget.SetLimit(1 << 20)
			}
			p.feedFrames(func(f *xnet.Framer) {
				for range 2 * maxControlsIfCrowded {
					_ = f.WritePing(false, [8]byte{})
				}
			})
			if p.outputClosed != full {
				t.Errorf("budget full: %v; connection ended: %v", full, p.outputClosed)
			}
		})
	}
}

func TestWidenedWindowCanBeFilledWhileTheBudgetIsFull(t *testing.T) {
	withStepper(func(p *stepper) {
		p.feedFrames(func(f *xnet.Framer) { writePost(f, 1) })
		s := p.find(1)
		fillWindow := func(f *xnet.Framer) {
			for left := s.allowed; left > 0; left -= http2.MaxFrameSize {
				_ = f.WriteData(1, false, make([]byte, min(left, http2.MaxFrameSize)))
			}
		}
		for range 2 {
			p.feedFrames(fillWindow)
			_, _ = s.ReadBody(make([]byte, maxStreamWindow))
		}
		window := s.allowed
		p.config.Budget.SetLimit(p.config.Budget.Used())
		p.feedFrames(fillWindow)
		if len(s.body) != window || window < 1<<20 {
			t.Errorf("%d bytes were kept of a window of %d", len(s.body), window)
		}
	})
}

func TestStreamsThatOutlastTheirBatchAreCharged(t *testing.T) {
	withStepper(func(p *stepper) {
		p.credit = maxCredit
		p.feedFrames(func(f *xnet.Framer) {
			for i := range uint32(100) {
				writePost(f, 2*i+1)
			}
		})
		during := p.config.Budget.Used()
		p.endBatch()
		if after := p.config.Budget.Used(); during != 0 || after < 100*queuedStreamSize-limit.Allowance {
			t.Errorf("%d bytes count during the batch, and %d after it", during, after)
		}
	})
}

// A sleepingExchange takes as long as it is told.
type sleepingExchange struct {
	echoExchange
	pause *time.Duration
}

func (e *sleepingExchange) Serve(req *stream.Request, fault error) (*stream.Response, []byte) {
	time.Sleep(*e.pause)
	return e.echoExchange.Serve(req, fault)
}

func TestSlowStreamsLeaveTheLoopUntilTheyAreQuickAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		withStepper(func(p *stepper) {
			var pause time.Duration
			p.server.parallel = true
			p.config.NewExchange = func() stream.Exchange { return &sleepingExchange{echoExchange{seen: &p.seen}, &pause} }
			for _, pause = range []time.Duration{0, 2 * slowStream, 0} {
				p.feedFrames(func(f *xnet.Framer) {
					for _, id := range []uint32{p.highestID | 1 + 2, p.highestID | 1 + 4} {
						writePost(f, id)
						_ = f.WriteData(id, true, nil)
					}
				})
				w := p.server.newWorker()
				w.conn = p.conn
				w.work()
				if p.slow != (pause > 0) {
					t.Errorf("streams take %v, and slow is %v", pause, p.slow)
				}
			}
		})
	})
}

func TestSizesOfAStreamAndAConnection(t *testing.T) {
	if size := reflect.TypeFor[Stream]().Size(); size > queuedStreamSize {
		t.Errorf("a stream takes %d bytes, and is charged %d", size, queuedStreamSize)
	}
	// The allocator adds a word. With its next size, an idle connection would take over 2 KiB in all.
	if size := reflect.TypeFor[conn]().Size(); size+8 > 1536 {
		t.Errorf("a connection takes %d bytes", size)
	}
}

func (protocolFunc) Recover(_ *transport.Conn, _ *any, value any) { panic(value) }
