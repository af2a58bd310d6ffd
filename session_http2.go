package tine

import (
	"errors"
	"io"
	"os"
	"time"

	"github.com/tinehttp/tine/internal/buffers"
	"github.com/tinehttp/tine/internal/fields"
	"github.com/tinehttp/tine/internal/http2"
)

// This file is where the session of an HTTP/2 stream parts from that of an HTTP/1
// connection. The limits, the hooks and the response are common to both.

// maxStreamWindow is the most of a body that may be on its way or unread.
const maxStreamWindow = 2 << 20

// serveStream answers the request of s.stream.
func (s *session) serveStream() {
	s.arrived = s.service.clock.exact()
	returned := false
	defer func() {
		if !returned {
			s.rescue(recover())
		}
	}()
	s.answer(s.parseStreamHead())
	s.ending = closeNow // so that the session is cleared
	returned = true
}

func (s *session) parseStreamHead() error {
	if s.stream.Starved {
		return errNoMemory
	}
	s.chargeBuffers()
	text, head := s.stream.Head, &s.parser.Head
	if _, _, err := s.parser.Next(text); err != nil {
		return err
	}
	copy(head.Version.Of(text), "HTTP/2.0")
	if s.stream.HasBody && head.Length == 0 && !hasField(head, HeaderContentLength) {
		head.Length, head.ExpectContinue = fields.Chunked, hasField(head, HeaderExpect)
	}
	s.parser.ExpectBody(fields.UntilClose) // the stream checks the length
	s.body.window = http2.InitialWindow
	return s.reserveHead(&head.Section)
}

func hasField(head *fields.Head, name string) bool {
	for _, field := range head.Fields {
		if fields.EqualFold(field.Name.Of(head.Bytes), name) {
			return true
		}
	}
	return false
}

// readStream is readPaced for a stream.
func (s *session) readStream(p []byte) int {
	b, svc := &s.body, s.service
	s.widenWindow()
	for {
		start := svc.clock.coarse()
		n, others, err := s.awaitStream(p, b.pace.deadline(svc, start))
		s.recordRead(start, int64(n)+others)
		switch {
		case errors.Is(err, io.EOF):
			s.endStreamBody()
		case others > 0 && b.pace.allows(svc.pace):
			continue
		default:
			b.err = readFault(err, errBodyTimeout)
		}
		return n
	}
}

// awaitStream is Stream.Read, as a wait that can be evicted.
func (s *session) awaitStream(p []byte, deadline time.Time) (n int, others int64, err error) {
	if s.stream.HasInput() {
		n, others, err = s.stream.Read(p, deadline)
		s.memory.NoteProgress(int64(n))
		return n, others, err
	}
	s.awaitClient()
	n, others, err = s.stream.Read(p, deadline)
	if s.heardClient(n) != nil {
		return 0, 0, http2.ErrNoMemory
	}
	return n, others, err
}

// widenWindow lets a body that has proved large come faster, while memory is plentiful.
func (s *session) widenWindow() {
	b := &s.body
	want := buffers.Capacity(int(min(fastBodyGrowth/2*b.received, maxStreamWindow))) // a window counts as the buffer that it can fill
	more := want - b.window
	worthAFrame := more >= b.window
	hasRest := b.declared < 0 || b.declared-b.received > int64(b.window)
	if worthAFrame && hasRest && s.service.server.memory.Plentiful() && s.stream.Widen(more) {
		b.window = want
	}
}

func (s *session) endStreamBody() {
	s.parser.Trailer.Fields = s.parser.Trailer.Fields[:0]
	if trailer := s.stream.Trailer(); len(trailer) > 0 {
		s.parser.ExpectTrailer()
		_, _, s.body.err = s.parser.Next(trailer)
		if s.body.err != nil {
			return
		}
	}
	s.endWithTrailer()
}

// respondOnStream applies what a response means for the connection, and reports whether it is sent.
func (s *session) respondOnStream(resp *Response) bool {
	if s.ctx.hijack != nil || resp.StatusCode() == StatusSwitchingProtocols {
		s.stream.Reset(http2.NeedsHTTP11)
		return false
	}
	s.heedClose(resp)
	return true
}

// heedClose drains an HTTP/2 connection if resp asks for that. It is for a response as
// users' code has left it: the server's own reasons to close concern only the stream.
func (s *session) heedClose(resp *Response) {
	if s.stream != nil && resp.ConnectionClose() {
		s.stream.GoAway()
	}
}

// concludeStream sends the rest of the response, or else resets the stream.
func (s *session) concludeStream() {
	s.uncountHandler()
	o := &s.out
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.stopHolding(); o.err == nil && o.framed.ends {
		part := o.part()
		all, err := s.stream.Send(&part)
		if !all && err == nil {
			o.sendPart(&part)
			s.countRefusal(o.err)
		}
		if all && s.reply.closesNothing && s.service.connState == nil {
			return // the runner writes next, with nothing between that can block
		}
	}
	if errors.Is(o.err, os.ErrDeadlineExceeded) {
		s.stream.Reset(http2.TooSlow)
	}
	s.stream.Reset(http2.Failed)
	s.stream.Flush()
}
