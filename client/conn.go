package client

import (
	"errors"
	"fmt"
	"io"
	"net"
	"time"

	"github.com/tinehttp/tine/internal/buffers"
	"github.com/tinehttp/tine/internal/fields"
	"github.com/tinehttp/tine/internal/http1"
)

const (
	smallBuffer = 4 << 10
	largeBuffer = 64 << 10
	// maxEmptyReads keeps a broken wrapper of a connection from spinning for ever.
	maxEmptyReads = 100
	// maxFields keeps the index of a head, at 16 bytes for each field, smaller than the
	// default limit on its text.
	maxFields = 10_000
)

// A conn is a connection with all that one exchange at a time needs.
type conn struct {
	link
	client        *Client
	pool          *pool
	local, remote net.Addr
	older, newer  *conn // in the Client's idleList
	guard         guard
	machine       http1.Machine

	in       []byte // in[consumed:] is still to be parsed
	consumed int
	inErr    error // what ended the input
	out      []byte

	socket   *socket       // nil unless raw is a socket that can be looked into
	lookout  func()        // for any other: reads while the connection is idle
	sighted  chan struct{} // the lookout has returned
	posted   bool          // the lookout owns in and inErr
	upload   *upload       // of this exchange, if it has one
	uploader upload

	timeouts    *timeouts // of this exchange; changed under the guard's lock
	began       instant   // this exchange
	retireAt    instant
	idleSince   instant
	maxIdleTime time.Duration // by the server's word
	reused      bool
	sent        bool  // some of this request has left
	answered    bool  // some of its response has come
	accepted    bool  // and says that the server takes the request
	writeErr    error // why a request without an upload did not leave whole
	reusable    bool  // as far as both heads say
}

func newConn(p *pool, l link) *conn {
	c := &conn{
		link: l, client: p.client, pool: p, local: l.LocalAddr(), remote: l.RemoteAddr(),
		machine:  http1.Machine{Responses: true, MaxHeadSize: p.client.maxHeadSize, MaxFields: maxFields},
		in:       buffers.Get(smallBuffer),
		retireAt: now() + p.client.maxConnAge,
	}
	c.guard.init(c)
	if c.socket = newSocket(c); c.socket == nil {
		c.sighted = make(chan struct{}, 1)
		c.lookout = func() {
			c.read()
			c.sighted <- struct{}{}
		}
	}
	return c
}

// LocalAddr spares each response a call that may allocate.
func (c *conn) LocalAddr() net.Addr { return c.local }

// RemoteAddr is to the peer what LocalAddr is to this side.
func (c *conn) RemoteAddr() net.Addr { return c.remote }

// close ends a connection that is between exchanges.
func (c *conn) close() { c.guard.retire(net.ErrClosed) }

// isQuiet reports whether the server has neither closed an idle connection nor
// sent anything on it.
func (c *conn) isQuiet() bool {
	if c.socket != nil {
		return c.socket.isQuiet()
	}
	return len(c.sighted) == 0
}

func (c *conn) write(p []byte) error {
	for len(p) > 0 {
		start := now()
		if c.client.WholeWrite {
			if start-c.began >= c.timeouts.write {
				c.guard.abort(earlierStep{StepWrite, ErrTimeout})
			}
			start = c.began
		}
		c.guard.writeBy.Store(int64(start + c.timeouts.write))
		n, err := c.Write(p[:min(len(p), largeBuffer)])
		c.guard.writeBy.Store(int64(never))
		if err != nil {
			return err
		}
		p = p[n:]
	}
	return nil
}

func (c *conn) read() {
	for range maxEmptyReads {
		var n int
		n, c.inErr = c.Read(c.in[len(c.in):cap(c.in)])
		if c.in = c.in[:len(c.in)+n]; n > 0 || c.inErr != nil {
			return
		}
	}
	c.inErr = io.ErrNoProgress
}

// fill waits for more input, or for its end.
func (c *conn) fill() {
	if c.posted {
		<-c.sighted
		c.posted = false
		return
	}
	rest, old := c.in[c.consumed:], c.in
	if len(old) == cap(old) && (cap(old) < largeBuffer || len(rest) > cap(old)/2) {
		c.in = append(buffers.Get(max(largeBuffer, 2*len(rest))), rest...)
		buffers.Put(old)
	} else {
		c.in = old[:copy(old, rest)]
	}
	c.consumed = 0
	c.read()
}

// parse returns the next event in the input that has arrived.
func (c *conn) parse() (http1.Event, error) {
	if c.posted {
		return http1.NeedMore, nil
	}
	c.answered = c.answered || len(c.in) > 0
	event, n, err := c.machine.Next(c.in[c.consumed:])
	if c.consumed += n; err != nil {
		return event, invalidResponse(err)
	}
	if event != http1.NeedMore || c.inErr == nil {
		return event, nil
	}
	switch {
	case !c.answered:
		return event, closedError(c.inErr)
	case errors.Is(c.inErr, io.EOF):
		return event, io.EOF
	}
	return event, c.inErr
}

func invalidResponse(err error) error {
	if errors.Is(err, ErrHeadTooLarge) {
		return err
	}
	if errors.Is(err, fields.ErrTooManyFields) {
		return fmt.Errorf("%w: there are more than %d", ErrHeadTooLarge, maxFields)
	}
	return fmt.Errorf("%w: %w", ErrInvalidResponse, err)
}

func closedError(err error) error {
	if errors.Is(err, io.EOF) {
		return ErrConnectionClosed
	}
	return fmt.Errorf("%w: %w", ErrConnectionClosed, err)
}

// fail ends the exchange and the connection. If the guard or the upload closed
// that first, err is only the consequence.
func (c *conn) fail(step Step, err error) *Error {
	c.guard.abort(err)
	err = c.guard.end()
	if c.upload != nil {
		c.upload.finish(false)
	}
	if early, ok := err.(earlierStep); ok { //nolint:errorlint // never wrapped
		step, err = early.step, early.error
	}
	return &Error{Host: c.pool.host, Step: step, Sent: c.sent, Err: err}
}

// earlierStep is a cause that belongs to another step than the one that notices it.
type earlierStep struct {
	step Step
	error
}

// complete ends an exchange whose response is complete.
func (c *conn) complete() *Error {
	if failure := c.awaitRequest(); failure != nil {
		return failure
	}
	c.release()
	return nil
}

// awaitRequest waits until an accepted request has left whole, and fails the exchange if
// it does not. A server may answer first and read on (RFC 9112 9.5).
func (c *conn) awaitRequest() *Error {
	if !c.accepted || c.upload == nil {
		return nil
	}
	if err := c.upload.await(); err != nil {
		return c.cutUpload(err)
	}
	return nil
}

// cutUpload fails an exchange whose request was accepted.
func (c *conn) cutUpload(cause error) *Error {
	failure := c.fail(StepWrite, cause)
	failure.Err = fmt.Errorf("%w: %w", ErrUploadCut, failure.Err)
	return failure
}

// release keeps or closes the connection of an exchange that is over.
func (c *conn) release() {
	keep := c.reusable && c.inErr == nil && c.consumed == len(c.in) && !c.holdsInput(c.in[:1])
	if c.upload != nil {
		keep = c.upload.finish(keep)
	}
	if c.idleSince = now(); c.guard.end() != nil || !keep || c.idleSince >= c.retireAt {
		c.close()
		return
	}
	if cap(c.in) > smallBuffer {
		buffers.Put(c.in)
		c.in = buffers.Get(smallBuffer)
		c.machine.Reset()
		c.machine.Head.Fields, c.machine.Trailer.Fields = trimIndex(c.machine.Head.Fields), trimIndex(c.machine.Trailer.Fields)
	}
	if cap(c.out) > largeBuffer {
		c.out = nil
	}
	c.in, c.consumed, c.upload, c.reused = c.in[:0], 0, nil, true
	if c.socket == nil {
		c.posted = true
		go c.lookout()
	}
	c.pool.put(c)
}

// trimIndex keeps an idle connection from holding the index of an outsize head.
func trimIndex(fields []fields.Field) []fields.Field {
	const maxKept = 256
	if cap(fields) > maxKept {
		return nil
	}
	return fields
}
