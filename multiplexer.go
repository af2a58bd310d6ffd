package tine

import (
	"bytes"
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tinehttp/tine/internal/buffers"
	"github.com/tinehttp/tine/internal/http2"
	"github.com/tinehttp/tine/internal/limit"
)

// frameInputSize is what one read of an HTTP/2 connection takes at most.
const frameInputSize = 32 << 10

// A multiplexer joins an HTTP/2 connection to its driver. The driver's goroutine only
// reads; the service's runners serve the streams and write.
type multiplexer struct {
	*connection
	frames  *http2.Conn
	out     output
	woken   atomic.Bool // for the portable driver
	due     instant     // on the loop: when the next timeout is
	reading limit.Wait  // for the rest of a block of fields

	reporting sync.Mutex // keeps the calls of ConnState in order
	active    int
}

// startsHTTP2 is asked when the first bytes of a connection are no HTTP/1 request.
func (s *session) startsHTTP2(fault error) bool {
	refusal, _ := errors.AsType[*RequestError](fault)
	if refusal == nil || (refusal.Status != StatusBadRequest && refusal.Status != StatusHTTPVersionNotSupported) {
		return false
	}
	if s.secure {
		return s.conn.(tlsConn).ConnectionState().NegotiatedProtocol == protocolHTTP2
	}
	// What looks like neither a request nor TLS may be a damaged preface (RFC 9113 3.4).
	line, _, _ := bytes.Cut(s.in.unread(), []byte("\n"))
	isRequest := bytes.Contains(line, []byte("HTTP/1")) || bytes.Contains(line, []byte(" /"))
	isTLS := bytes.HasPrefix(line, []byte{0x16, 0x03})
	return s.service.cleartextHTTP2 && !isRequest && !isTLS
}

// multiplex turns c into an HTTP/2 connection, whose input begins with early.
func (c *connection) multiplex(early []byte) {
	svc := c.service
	m := &multiplexer{connection: c}
	_, local := c.remoteAddr().(*net.UnixAddr)
	m.frames = http2.NewConn(m, http2.Limits{
		Budget: &svc.server.memory, StreamSize: streamSize, Local: local,
		MaxHeadSize: svc.maxHead, HeadTimeout: svc.headTimeout, IdleTimeout: svc.idleTimeout, DrainGrace: drainGrace,
	})
	c.mux, c.escaped = m, true
	m.out.c, m.out.memory = c, &m.frames.Memory
	c.status.set(statusAt(multiplexed, 0))
	svc.server.multiplexed.Store(true)
	c.report(StateIdle)
	m.frames.Receive(early)
}

// serveOnLoop takes the input that has arrived. It is Serve of engine.Session.
func (m *multiplexer) serveOnLoop() (due time.Time, keep bool) {
	in := buffers.Get(frameInputSize)[:frameInputSize]
	defer buffers.Put(in)
	if m.service.clock.coarse() >= m.due {
		m.loop.Recheck()
	}
	for {
		n, err := m.poll(in)
		next, over := m.take(in[:n], err)
		m.due = next
		if over {
			m.end()
			return time.Time{}, false
		}
		if n == 0 || !m.mayHoldInput() {
			return m.service.clock.deadline(next), true
		}
	}
}

// servePortable reads until the connection ends.
func (m *multiplexer) servePortable() {
	stopWaking := m.service.wakeOnDrain(m.Wake)
	in := buffers.Get(frameInputSize)[:frameInputSize]
	defer buffers.Put(in)
	for due, over := m.take(nil, nil); !over; {
		n, err := m.readUntil(in, due)
		if errors.Is(err, os.ErrDeadlineExceeded) {
			n, err = m.readUntil(in, m.service.clock.refresh()+lastLook)
		}
		if errors.Is(err, os.ErrDeadlineExceeded) {
			err = nil
		}
		due, over = m.take(in[:n], err)
	}
	stopWaking()
	m.end()
}

// readUntil reads nothing if there has been a Wake since the last call.
func (m *multiplexer) readUntil(in []byte, due instant) (int, error) {
	_ = m.conn.SetReadDeadline(m.service.clock.deadline(due)) // a closed connection fails the read too
	if m.woken.Swap(false) {
		return 0, nil
	}
	return readSome(m.conn, in)
}

func (m *multiplexer) take(in []byte, err error) (due instant, over bool) {
	m.reading.End(int64(len(in))) // an eviction has closed the connection
	if len(in) > 0 {
		m.frames.Receive(in)
	}
	if err != nil {
		m.frames.EndInput(errors.Is(err, io.EOF))
	}
	due, over = m.frames.Review(m.service.http2Drain())
	if !over && m.frames.InBlock() {
		m.reading.Begin(&m.frames.Memory, 0, (*cutter)(m.connection))
	}
	return due, over
}

// end closes the connection after its last frame, and returns after its last handler.
func (m *multiplexer) end() {
	m.beginBlocking()
	outcome := m.frames.Finish()
	switch {
	case outcome == http2.Lost:
		m.cut()
	case outcome == http2.Orderly && m.sent > smallOutput:
		m.linger(lingerLong) // a client writes as it reads, which would fail after the close
	default:
		m.linger(lingerBriefly)
	}
	m.conn.Close()
	m.frames.AwaitHandlers()
	m.leave(StateClosed)
}

// Now implements http2.Host.
func (m *multiplexer) Now() instant { return m.service.clock.coarse() }

// Write implements http2.Host.
func (m *multiplexer) Write(p []byte) error {
	m.out.armed = 0 // a handler may have set a deadline on ctx.Conn
	err := m.out.send(p)
	if err != nil {
		m.countRefusal(err)
	}
	return err
}

// NoMemory implements http2.Host.
func (m *multiplexer) NoMemory() { m.countRefusal(errNoMemory) }

// Summon implements http2.Host.
func (m *multiplexer) Summon() { m.service.runners.call(m) }

// Wake implements http2.Host.
func (m *multiplexer) Wake() {
	if m.loop != nil {
		m.loop.Wake()
	} else {
		m.woken.Store(true)
		_ = m.conn.SetReadDeadline(time.Unix(1, 0)) // a closed connection is awake already
	}
}

// reportStream tells ConnState of the first stream that begins and the last that ends.
func (m *multiplexer) reportStream(view *connection, change int) {
	m.reporting.Lock()
	defer m.reporting.Unlock()
	if m.active += change; m.active == 0 {
		m.frames.AwaitOutput() // a hook may close a connection that is idle
		view.report(StateIdle)
	} else if m.active == change {
		view.report(StateActive)
	}
}
