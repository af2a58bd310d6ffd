package http2

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/tinehttp/tine/internal/limit"
	frame "golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"
)

// A stillHost keeps the time still, and leaves it to the test to call Work.
type stillHost struct{ bytes.Buffer }

func (*stillHost) Now() time.Duration   { return 1 }
func (*stillHost) Summon()              {}
func (*stillHost) NoMemory()            {}
func (*stillHost) ClientIP() netip.Addr { return netip.Addr{} }
func (*stillHost) Wake()                {}
func (h *stillHost) Write(p []byte) error {
	_, err := h.Buffer.Write(p)
	return err
}

func ample() *limit.Budget {
	budget := new(limit.Budget)
	budget.SetLimit(1 << 30)
	return budget
}

var testLimits = Limits{Budget: ample(), StreamSize: 1, MaxHeadSize: 1 << 10, HeadTimeout: time.Hour, IdleTimeout: time.Hour, DrainGrace: time.Hour}

func block(fields ...string) []byte {
	var out bytes.Buffer
	encoder := hpack.NewEncoder(&out)
	for i := 0; i < len(fields); i += 2 {
		_ = encoder.WriteField(hpack.HeaderField{Name: fields[i], Value: fields[i+1]})
	}
	return out.Bytes()
}

func conversation() []byte {
	wire := bytes.NewBufferString(frame.ClientPreface)
	f := frame.NewFramer(wire, nil)
	head := block(":method", "POST", ":scheme", "http", ":path", "/a", ":authority", "h", "cookie", "a", "x", "y", "cookie", "b")
	_ = f.WriteSettings()
	_ = f.WriteHeaders(frame.HeadersFrameParam{StreamID: 1, BlockFragment: head[:7], PadLength: 3})
	_ = f.WriteContinuation(1, true, head[7:])
	_ = f.WriteHeaders(frame.HeadersFrameParam{StreamID: 3, BlockFragment: block(":method", "CONNECT", ":authority", "h:1"), EndHeaders: true})
	_ = f.WriteData(1, false, []byte("one"))
	_ = f.WriteData(3, true, []byte("two"))
	_ = f.WriteHeaders(frame.HeadersFrameParam{StreamID: 1, BlockFragment: block("t", "v"), EndHeaders: true, EndStream: true})
	return wire.Bytes()
}

// play returns the requests that the input holds, and all that the server sends.
func play(pieces ...[]byte) (requests string, output []byte) {
	var host stillHost
	c := NewConn(&host, testLimits)
	for _, piece := range pieces {
		c.Receive(bytes.Clone(piece))
	}
	c.EndInput(true)
	var seen strings.Builder
	c.Work(func(s *Stream) {
		body := make([]byte, InitialWindow)
		n, _, err := s.Read(body, time.Time{})
		if err == nil {
			_, _, err = s.Read(body[n:], time.Time{})
		}
		fmt.Fprintf(&seen, "%s%s|%s%v|", s.Head, body[:n], s.Trailer(), errors.Is(err, io.EOF))
		_, _ = s.Send(&Part{Heads: []byte("HTTP/1.1 200 OK\r\nA: b\r\n\r\n"), Data: body[:n], Last: true})
	})
	c.Finish()
	return seen.String(), host.Bytes()
}

func TestInputMayBeCutAnywhere(t *testing.T) {
	const want = "POST /a HTTP/1.1\r\nhost: h\r\nx: y\r\ncookie: a; b\r\n\r\none|t: v\r\n\r\ntrue|" +
		"CONNECT h:1 HTTP/1.1\r\nhost: h:1\r\n\r\ntwo|true|"
	wire := conversation()
	_, whole := play(wire)
	for cut := range wire {
		if got, output := play(wire[:cut], wire[cut:cut+1], wire[cut+1:]); got != want || !bytes.Equal(output, whole) {
			t.Fatalf("cut at %d: got %q and the output %q", cut, got, output)
		}
	}
}

// openStreams returns streams that are being served, on a connection whose windows are wide.
func openStreams(host Host, count int) (*Conn, []*Stream) {
	c := NewConn(host, testLimits)
	c.window, c.streamWindow = maxWindow, maxWindow
	streams := make([]*Stream, count)
	for i := range streams {
		streams[i] = c.openStream(uint32(2*i+1), 0)
		streams[i].queued = false
	}
	return c, streams
}

func TestOutputStaysSmallHoweverManyStreamsWait(t *testing.T) {
	c, streams := openStreams(new(stillHost), MaxStreams)
	data := make([]byte, maxFrameSize)
	for _, s := range streams {
		if all, _ := s.Send(&Part{Data: data, Last: true}); !all {
			c.waiting = append(c.waiting, s)
		}
	}
	for len(c.pending) > 0 {
		if len(c.pending) > 160<<10 {
			t.Fatalf("%d bytes wait for one write", len(c.pending))
		}
		c.Work(nil)
		for _, s := range streams {
			if s.hasTurn {
				_, _ = s.Send(&Part{Data: data, Last: true})
			}
		}
	}
	if len(c.streams) > 0 || c.promised != 0 {
		t.Errorf("%d streams are left, and %d bytes are promised", len(c.streams), c.promised)
	}
}

func TestDeadlineThatComesJustBeforeAWaitHolds(t *testing.T) {
	_, streams := openStreams(new(stillHost), 1)
	streams[0].SetReadDeadline(time.Unix(1, 0))
	start := time.Now()
	if _, _, err := streams[0].Read(nil, start.Add(5*time.Second)); err == nil || time.Since(start) >= 5*time.Second {
		t.Errorf("got %v after %v", err, time.Since(start))
	}
}
