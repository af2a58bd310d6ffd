package http2

import (
	"bytes"
	"testing"

	frame "golang.org/x/net/http2"
)

// receive passes c the frames that write makes.
func receive(c *Conn, write func(*frame.Framer)) {
	var wire bytes.Buffer
	write(frame.NewFramer(&wire, nil))
	c.Receive(wire.Bytes())
}

func openConn(limits Limits) *Conn {
	c := NewConn(new(stillHost), limits)
	c.Receive([]byte(frame.ClientPreface))
	receive(c, func(f *frame.Framer) { _ = f.WriteSettings() })
	return c
}

func TestFewerAcknowledgementsWaitWhileTheBudgetIsFull(t *testing.T) {
	for _, full := range []bool{false, true} {
		limits := testLimits
		limits.Budget = ample()
		if full {
			openConn(limits).Memory.Charge(1 << 29)
			limits.Budget.SetLimit(1 << 20)
		}
		c := openConn(limits)
		receive(c, func(f *frame.Framer) {
			for range 2 * maxControlsIfCrowded {
				_ = f.WritePing(false, [8]byte{})
			}
		})
		if c.failed != full {
			t.Errorf("budget full: %v; connection ended: %v", full, c.failed)
		}
	}
}

func TestWidenedWindowCanBeFilledWhileTheBudgetIsFull(t *testing.T) {
	const window = 600_000
	limits := testLimits
	limits.Budget = ample()
	c := openConn(limits)
	head := block(":method", "POST", ":scheme", "http", ":path", "/", ":authority", "h")
	receive(c, func(f *frame.Framer) {
		_ = f.WriteHeaders(frame.HeadersFrameParam{StreamID: 1, BlockFragment: head, EndHeaders: true})
	})
	s := c.streams[1]
	if !s.Widen(window - InitialWindow) {
		t.Fatal("no room for the window")
	}
	limits.Budget.SetLimit(limits.Budget.Used())
	receive(c, func(f *frame.Framer) {
		for range window / 10_000 {
			_ = f.WriteData(1, false, make([]byte, 10_000))
		}
	})
	if len(s.body) != window {
		t.Errorf("%d bytes were kept", len(s.body))
	}
}
