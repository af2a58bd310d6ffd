package tinetest

import (
	"bytes"
	"io"
	"net"
	"os"
	"sync"
	"time"
)

// pipeCapacity is what each direction holds before a writer has to wait.
const pipeCapacity = 256 << 10

// Conn is one end of a Pipe.
type Conn struct{ in, out *stream }

// Pipe returns the two ends of a connection in memory. Unlike net.Pipe it buffers
// and can be half closed, as HTTP's pipelining and early refusals expect of TCP.
func Pipe() (client, server *Conn) {
	up := newStream()
	down := newStream()
	return &Conn{in: down, out: up}, &Conn{in: up, out: down}
}

// Read waits for input, as net.Conn describes.
func (c *Conn) Read(p []byte) (int, error) { return c.in.read(p) }

// Write waits until all of p is buffered, as net.Conn describes.
func (c *Conn) Write(p []byte) (int, error) { return c.out.write(p) }

// CloseWrite gives the peer io.EOF after what has been written.
func (c *Conn) CloseWrite() error { return c.out.change(func() { c.out.writer.closed = true }) }

// Close ends both directions. The peer can still read what has been written.
func (c *Conn) Close() error {
	_ = c.CloseWrite() // it cannot fail
	return c.in.change(func() { c.in.reader.closed = true })
}

// LocalAddr returns an address whose network and text are "memory".
func (c *Conn) LocalAddr() net.Addr { return memoryAddr{} }

// RemoteAddr returns the same as LocalAddr.
func (c *Conn) RemoteAddr() net.Addr { return memoryAddr{} }

// SetDeadline sets both deadlines.
func (c *Conn) SetDeadline(t time.Time) error {
	_ = c.SetReadDeadline(t) // it cannot fail
	return c.SetWriteDeadline(t)
}

// SetReadDeadline bounds Read. The zero time means no bound.
func (c *Conn) SetReadDeadline(t time.Time) error {
	return c.in.change(func() { c.in.reader.deadline = t })
}

// SetWriteDeadline bounds Write. The zero time means no bound.
func (c *Conn) SetWriteDeadline(t time.Time) error {
	return c.out.change(func() { c.out.writer.deadline = t })
}

// A stream is one direction of a pipe.
type stream struct {
	mu             sync.Mutex
	changed        sync.Cond
	buf            bytes.Buffer
	reader, writer side
}

type side struct {
	closed   bool
	deadline time.Time
	waiters  int
	timer    *time.Timer // wakes them at the deadline; kept so that a wait allocates nothing
}

func (s *side) check() error {
	switch {
	case s.closed:
		return net.ErrClosed
	case !s.deadline.IsZero() && time.Until(s.deadline) <= 0:
		return os.ErrDeadlineExceeded
	}
	return nil
}

func newStream() *stream {
	s := new(stream)
	s.changed.L = &s.mu
	return s
}

func (s *stream) change(f func()) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	f()
	s.changed.Broadcast()
	return nil
}

func (s *stream) wait(own *side) {
	switch {
	case own.deadline.IsZero():
	case own.timer == nil:
		own.timer = time.AfterFunc(time.Until(own.deadline), func() { _ = s.change(func() {}) })
	default:
		own.timer.Reset(time.Until(own.deadline))
	}
	own.waiters++
	s.changed.Wait()
	own.waiters--
	if own.waiters == 0 && own.timer != nil {
		own.timer.Stop()
	}
}

func (s *stream) read(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for {
		switch err := s.reader.check(); {
		case err != nil:
			return 0, err
		case s.buf.Len() > 0 || len(p) == 0:
			s.changed.Broadcast()
			return s.buf.Read(p)
		case s.writer.closed:
			return 0, io.EOF
		}
		s.wait(&s.reader)
	}
}

func (s *stream) write(p []byte) (written int, _ error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for {
		if err := s.writer.check(); err != nil {
			return written, err
		}
		if s.reader.closed {
			return written, io.ErrClosedPipe
		}
		n := min(len(p)-written, pipeCapacity-s.buf.Len())
		if n > 0 {
			s.buf.Write(p[written : written+n])
			s.changed.Broadcast()
		}
		written += n
		if written == len(p) {
			return written, nil
		}
		s.wait(&s.writer)
	}
}
