package nethttp

import (
	"bufio"
	"bytes"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tinehttp/tine/internal/fields"
)

var errNotHijacked = errors.New("nethttp: the connection belongs to net/http until it is hijacked")

// A requestConn is the connection as a tine handler sees it under ToHTTP. It has the
// client's addresses, and closing it ends the request. It carries data only after a hijack.
type requestConn struct {
	stream   *httpStream
	hijacked atomic.Pointer[hijackedConn]
}

// A hijackedConn is the connection that net/http has given up.
type hijackedConn struct {
	net.Conn
	in         io.Reader // starts with the input that net/http had read
	closed     chan struct{}
	markClosed func()
}

// A secureConn is a requestConn with the request's TLS state.
type secureConn struct{ *requestConn }

func (secureConn) Handshake() error { return nil }

func (c secureConn) ConnectionState() tls.ConnectionState {
	state := *c.stream.r.TLS
	if state.NegotiatedProtocol == "h2" { // the handler always sees HTTP/1.1
		state.NegotiatedProtocol = "http/1.1"
	}
	return state
}

func (c *requestConn) origin() *http.Request { return c.stream.r }

func (c *requestConn) LocalAddr() net.Addr {
	addr, _ := c.stream.r.Context().Value(http.LocalAddrContextKey).(net.Addr)
	return addr
}

func (c *requestConn) RemoteAddr() net.Addr {
	text := c.stream.r.RemoteAddr
	if addr, err := netip.ParseAddrPort(text); err == nil {
		return net.TCPAddrFromAddrPort(addr)
	}
	if ip, err := netip.ParseAddr(text); err == nil { // as middleware for proxies leaves it
		return net.TCPAddrFromAddrPort(netip.AddrPortFrom(ip, 0))
	}
	return nil
}

func (c *requestConn) Read(p []byte) (int, error) {
	if conn := c.hijacked.Load(); conn != nil {
		return conn.in.Read(p)
	}
	return 0, errNotHijacked
}

func (c *requestConn) Write(p []byte) (int, error) {
	if conn := c.hijacked.Load(); conn != nil {
		return conn.Write(p)
	}
	return 0, errNotHijacked
}

func (c *requestConn) Close() error {
	if conn := c.hijacked.Load(); conn != nil {
		defer conn.markClosed()
		return conn.Close()
	}
	c.stream.abort()
	return nil
}

// CloseWrite lets a tunnel pass a half-close on.
func (c *requestConn) CloseWrite() error {
	conn := c.hijacked.Load()
	if conn == nil {
		return errNotHijacked
	}
	if half, ok := conn.Conn.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return errors.ErrUnsupported
}

func (c *requestConn) SetDeadline(t time.Time) error {
	return errors.Join(c.SetReadDeadline(t), c.SetWriteDeadline(t))
}

func (c *requestConn) SetReadDeadline(t time.Time) error {
	if conn := c.hijacked.Load(); conn != nil {
		return conn.SetReadDeadline(t)
	}
	return c.stream.SetReadDeadline(t)
}

func (c *requestConn) SetWriteDeadline(t time.Time) error {
	if conn := c.hijacked.Load(); conn != nil {
		return conn.SetWriteDeadline(t)
	}
	return c.stream.SetWriteDeadline(t)
}

// awaitClose returns when a hijacked connection has been closed, so that middleware sees the
// request last as long as the connection. If the request's context ends first, reads fail.
func (c *requestConn) awaitClose() {
	conn := c.hijacked.Load()
	select {
	case <-conn.closed:
	case <-c.stream.r.Context().Done():
		_ = conn.SetReadDeadline(longAgo) // fails only when closed
		<-conn.closed
	}
}

// Hijack implements stream.Stream.
func (s *httpStream) Hijack() (net.Conn, error) {
	s.response.mu.Lock()
	defer s.response.mu.Unlock()
	return s.hijack()
}

// hijack needs the response's lock.
func (s *httpStream) hijack() (net.Conn, error) {
	state := &s.response
	s.flush()
	if state.err != nil {
		return nil, state.err
	}
	conn, buffered, err := s.control().Hijack()
	if err != nil {
		s.refuseSwitch()
		return nil, fmt.Errorf("nethttp: hijack: %w", err)
	}
	switch {
	case state.stage == pending:
		err = s.writeSwitch(buffered.Writer)
	case state.stage == finished && state.hasChunks:
		err = s.writeLastChunk(buffered.Writer)
	}
	if err != nil {
		conn.Close()
		s.failWrites(err)
		return nil, err
	}
	state.stage = hijacked
	state.err = http.ErrHijacked
	_ = conn.SetDeadline(time.Time{})                     // a closed connection fails the next call too
	early, _ := buffered.Peek(buffered.Reader.Buffered()) // it is in memory
	closed := make(chan struct{})
	s.net.hijacked.Store(&hijackedConn{
		Conn:       conn,
		in:         io.MultiReader(bytes.NewReader(early), conn),
		closed:     closed,
		markClosed: sync.OnceFunc(func() { close(closed) }),
	})
	return s.conn.Net, nil
}

// writeSwitch writes the pending head on a hijacked connection. net/http would give the
// answer to a CONNECT a framing.
func (s *httpStream) writeSwitch(w *bufio.Writer) error {
	state := &s.response
	header := s.w.Header()
	copyFields(header, state.header)
	fmt.Fprintf(w, "HTTP/1.1 %d %s%s", state.status, http.StatusText(state.status), fields.LineEnd)
	_ = header.Write(w) // an error stays until Flush
	_, _ = w.WriteString(fields.LineEnd)
	return w.Flush()
}

// writeLastChunk ends the body on a hijacked connection. net/http does that only when a
// handler returns.
func (s *httpStream) writeLastChunk(w *bufio.Writer) error {
	trailer := make(http.Header)
	for key, values := range s.w.Header() {
		name, isMarked := strings.CutPrefix(key, http.TrailerPrefix)
		if isMarked || slices.Contains(s.response.trailer, name) {
			trailer[name] = values
		}
	}
	_, _ = w.WriteString("0" + fields.LineEnd) // an error stays until Flush
	_ = trailer.Write(w)
	_, _ = w.WriteString(fields.LineEnd)
	return w.Flush()
}

// RequireHTTP1 implements stream.Stream.
func (s *httpStream) RequireHTTP1() {
	s.response.mu.Lock()
	defer s.response.mu.Unlock()
	s.refuseSwitch()
}

// refuseSwitch answers with a 501, unless a response has begun. It needs the response's lock.
func (s *httpStream) refuseSwitch() {
	if state := &s.response; state.stage <= pending {
		state.stage = finished
		http.Error(s.w, "this connection cannot switch protocols", http.StatusNotImplemented)
	}
}
