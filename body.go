package tine

import (
	"io"
	"math"
	"sync"

	"github.com/tinehttp/tine/internal/buffers"
	"github.com/tinehttp/tine/internal/http1"
	"github.com/tinehttp/tine/internal/poison"
	"github.com/tinehttp/tine/message"
)

const (
	// maxDiscard is how much of an unread body is skipped to keep the connection.
	maxDiscard = 256 << 10

	// A body's buffer starts at firstBodyBuffer and grows by bodyGrowth when it is
	// full, so memory follows the bytes received and not the length declared.
	firstBodyBuffer = 16 << 10
	bodyGrowth      = 8
)

// requestBody is the progress of the body that is being read.
type requestBody struct {
	declared    int64 // or http1.Chunked
	received    int64
	limit       int64  // on all of it
	memoryLimit int64  // on what collect takes
	pending     []byte // parsed and not yet read; it lies in the input buffer
	err         error  // io.EOF at the end
	done        bool   // err is io.EOF
	pace        pace
	arming      sync.Mutex // keeps a read from undoing the deadline that another goroutine sets
	buffer      []byte     // from collect
	stream      *bodyStream
	window      int // of an HTTP/2 stream
}

func (s *session) beginBody(length int64, fault error) {
	b := &s.body
	b.declared, b.received, b.limit, b.pending, b.stream = length, 0, math.MaxInt64, nil, nil
	if b.err, b.done = fault, fault == nil && length == 0; b.done {
		b.err = io.EOF
		s.parser.EndEmptyMessage()
	}
	b.pace.debt = 0
	b.pace.dropOverride()
}

// receiveBody gives the request its body, whole or as a stream.
func (s *session) receiveBody(verdict Admission) error {
	b, svc := &s.body, s.service
	streamed := svc.streamBodies || verdict.StreamBody
	if b.memoryLimit, b.limit = svc.maxBody, svc.maxBody; streamed {
		b.limit = svc.maxStreamed
	}
	if verdict.MaxBodySize != 0 {
		b.limit = limit(verdict.MaxBodySize, 0, math.MaxInt64)
		b.memoryLimit = b.limit
	}
	message.LimitForm(&s.ctx.Request, int(min(b.memoryLimit, math.MaxInt)))
	switch {
	case b.declared > b.limit:
		b.err = ErrBodyTooLarge
		return b.err
	case streamed:
		return s.streamBody()
	case b.declared > 0 && b.declared <= int64(len(s.in.unread())):
		err := s.awaitBody(false)
		if poison.Enabled { // the input buffer goes on being used
			b.buffer = append(buffers.Get(len(b.pending)), b.pending...)
			b.pending = b.buffer
		}
		s.ctx.Request.SetBodyRaw(b.pending)
		s.tookBody(len(b.pending))
		return err
	}
	s.uncountHandler()                           // a slow upload is not a blocked handler
	if err := s.out.lockAndFlush(); err != nil { // earlier answers do not wait for the upload
		return err
	}
	body, err := s.collect()
	s.ctx.Request.SetBodyRaw(body)
	s.ctx.began = svc.clock.exact()
	return err
}

func (s *session) streamBody() error {
	size := int(s.body.declared)
	if int64(size) != s.body.declared {
		size = -1
	}
	s.body.stream = &bodyStream{session: s}
	s.ctx.Request.SetBodyStream(s.body.stream, size)
	return s.out.lockAndFlush()
}

// collect reads the rest of the body into memory.
func (s *session) collect() ([]byte, error) {
	b := &s.body
	if b.declared-b.received > b.memoryLimit {
		b.err = ErrBodyTooLarge
	}
	b.limit = min(b.limit, b.received+min(b.memoryLimit, math.MaxInt64-b.received))
	for {
		if len(b.buffer) == cap(b.buffer) {
			if err := s.awaitBody(true); err != nil {
				return nil, err
			}
			if len(b.pending) > 0 && !s.growBody() {
				b.err, b.pending = errNoMemory, nil
			}
		}
		n, err := s.readBody(b.buffer[len(b.buffer):cap(b.buffer)])
		b.buffer = b.buffer[:len(b.buffer)+n]
		if s.bodyDone() && len(b.pending) == 0 {
			return b.buffer, nil
		}
		if err != nil {
			return nil, err
		}
	}
}

func (s *session) growBody() bool {
	b := &s.body
	total := b.limit
	if b.declared > 0 {
		total = b.declared
	}
	have := int64(len(b.buffer))
	most := have + int64(len(b.pending)) + (total - b.received)
	size := min(max(have*bodyGrowth, firstBodyBuffer), most, math.MaxInt)
	if size <= have || !s.reserve(int(size-have)) {
		return false
	}
	larger := append(buffers.Get(int(size)), b.buffer...)
	buffers.Put(b.buffer)
	b.buffer = larger
	return true
}

// readBody is the Read of the request's body.
func (s *session) readBody(p []byte) (int, error) {
	b := &s.body
	direct := min(int64(len(p)), s.parser.Remaining())
	if s.stream != nil {
		direct = int64(len(p))
	}
	if direct > 0 && b.err == nil && len(b.pending) == 0 && len(s.in.unread()) == 0 {
		n := s.readPaced(p[:direct])
		s.parseBody(p[:n])
		s.tookBody(len(b.pending))
		if n > 0 && (b.err == nil || s.bodyDone()) {
			return n, nil
		}
		return 0, b.err
	}
	if err := s.awaitBody(true); err != nil {
		return 0, err
	}
	if len(b.pending) == 0 {
		return 0, io.EOF
	}
	n := copy(p, b.pending)
	s.tookBody(n)
	return n, nil
}

// tookBody drops n pending bytes, and notices if they were the last.
func (s *session) tookBody(n int) {
	b := &s.body
	if b.pending = b.pending[n:]; len(b.pending) == 0 && b.received == b.declared && b.err == nil {
		s.parseBody(nil)
	}
}

// awaitBody parses on until data is pending or the body has ended, which is no
// error. Without wait it stops when the input runs out.
func (s *session) awaitBody(wait bool) error {
	b := &s.body
	for len(b.pending) == 0 && b.err == nil {
		s.in.consume(s.parseBody(s.in.unread()))
		if len(b.pending) > 0 || b.err != nil || !wait {
			break
		}
		var space []byte
		if space, b.err = s.inputSpace(); b.err == nil {
			s.in.commit(s.readPaced(space))
		}
	}
	if s.bodyDone() {
		return nil
	}
	return b.err
}

// parseBody takes one event from in, and returns the bytes that it consumed.
func (s *session) parseBody(in []byte) int {
	b := &s.body
	event, n, err := s.parser.Next(in)
	switch {
	case err != nil:
		b.err = err
	case event == http1.GotEnd:
		b.err, b.done = io.EOF, true
		if len(s.parser.Trailer.Fields) > 0 {
			message.LoadRequestTrailer(&s.ctx.Request, &s.parser.Trailer)
		}
		return n
	case event == http1.GotBody:
		b.pending = s.parser.Data
		b.received += int64(len(b.pending))
	}
	if b.err == nil && s.parser.Remaining() > b.limit-b.received {
		b.err, b.pending = ErrBodyTooLarge, nil
	}
	return n
}

// readPaced waits for more of the body. A failure is left in s.body.err.
func (s *session) readPaced(p []byte) int {
	b, svc := &s.body, s.service
	if b.received == 0 {
		s.sendContinue()
	}
	if s.stream != nil {
		return s.readStream(p)
	}
	start := svc.clock.coarse()
	n, err := s.readAfter(p, func() {
		b.arming.Lock()
		defer b.arming.Unlock()
		_ = s.conn.SetReadDeadline(b.pace.deadline(svc, start)) // a closed connection fails the read too
	})
	b.pace.record(svc.pace, svc.clock.coarse()-start, int64(n))
	b.err = readFault(err, errBodyTimeout)
	return n
}

// skipBuffered drops as much of an unwanted body as has already arrived.
func (s *session) skipBuffered() {
	for s.tookBody(len(s.body.pending)); s.awaitBody(false) == nil && len(s.body.pending) > 0; {
		s.tookBody(len(s.body.pending))
	}
}

// canSkipRest reports whether the connection is worth keeping for what is left.
func (s *session) canSkipRest() bool {
	b := &s.body
	return b.err == nil && b.declared > 0 && b.declared-b.received <= maxDiscard
}

// endBody takes a streamed body back, and skips what nobody read, so that none of
// it is taken for a request.
func (s *session) endBody() {
	b := &s.body
	if s.stream != nil {
		s.concludeStream() // which also ends a read
		s.reclaimStream()
		return
	}
	if b.stream != nil {
		s.reclaimStream()
		if len(s.in.unread()) > 0 {
			_ = s.out.lockAndFlush() // the next request may block; conclude sees a failure
		}
	}
	if s.ending != stayOpen || s.bodyDone() {
		return
	}
	s.uncountHandler()
	b.limit = min(b.limit, b.received+maxDiscard)
	b.pace.debt = 0
	b.pace.dropOverride()
	_ = s.out.lockAndFlush() // the client may want the answer first; conclude sees a failure
	for s.skipBuffered(); b.err == nil; s.skipBuffered() {
		_ = s.awaitBody(true) // kept in b.err
	}
	if !s.bodyDone() {
		s.ending = lingerLong
	}
}
