package tine

import (
	"fmt"
	"io"
	"os"

	"github.com/tinehttp/tine/internal/buffers"
	"github.com/tinehttp/tine/internal/fields"
	"github.com/tinehttp/tine/internal/http1"
	"github.com/tinehttp/tine/internal/msgops"
)

// startGradually adds the head of a response whose body is still to be made. The
// caller holds output.mu.
func (s *session) startGradually(resp *Response) error {
	switch s.reply.state {
	case unstarted:
		if s.isEventStream(resp) {
			s.ctx.cancelOn(s.service.begun, errDraining, func() {})
		}
		return s.startReply(resp, declaredLength(resp, fields.Chunked), true)
	case finished:
		return ErrRequestEnded
	}
	return nil
}

// streamWriter is the stream that SetBodyStreamWriter sets.
type streamWriter interface {
	RunStreamWriter(w io.Writer) error
}

func (s *session) sendStream(resp *Response) error {
	s.out.mu.Lock()
	err := s.startGradually(resp)
	s.out.hold()
	if err == nil && resp.ImmediateHeaderFlush {
		err = s.out.flush()
	}
	mute := s.reply.mute
	s.out.mu.Unlock()

	if err == nil && !mute {
		err = s.sendStreamBody(resp)
	}
	if err == nil {
		err = s.streamFault()
	}
	if err != nil {
		return err
	}
	s.out.mu.Lock()
	defer s.out.mu.Unlock()
	return s.finishReply(resp)
}

func (s *session) sendStreamBody(resp *Response) (err error) {
	size, isEvents := declaredLength(resp, -1), s.isEventStream(resp)
	var w io.Writer = (*replyWriter)(s)
	if isEvents {
		w = &eventWriter{session: s, began: s.service.clock.coarse()}
	}
	switch stream := resp.BodyStream().(type) {
	case streamWriter:
		err = stream.RunStreamWriter(w)
	case *os.File:
		err = s.sendFile(stream, size)
	default:
		err = copyStream(w, stream, size)
	}
	if isEvents && s.eventStreamCancelled() {
		return nil // if it was the connection that failed, so does the end of the response
	}
	return err
}

// copyStream sends each piece as it is read, up to size unless that is negative.
func (s *session) copyStream(stream io.Reader, size int64) error {
	return copyStream((*replyWriter)(s), stream, size)
}

func copyStream(w io.Writer, stream io.Reader, size int64) error {
	buf := buffers.Get(outputSize)[:outputSize]
	defer buffers.Put(buf)
	for size != 0 {
		if size > 0 {
			buf = buf[:min(size, outputSize)]
		}
		n, err := stream.Read(buf)
		if n > 0 {
			if _, err := w.Write(buf[:n]); err != nil {
				return err
			}
		}
		if err == io.EOF { // a wrapped EOF is a failure
			break
		} else if err != nil {
			return fmt.Errorf("read the response body: %w", err)
		}
		if size > 0 {
			size -= int64(n)
		}
	}
	return nil
}

// A replyWriter sends each write to the client at once.
type replyWriter session

func (w *replyWriter) Write(p []byte) (int, error) {
	s := (*session)(w)
	s.out.mu.Lock()
	defer s.out.mu.Unlock()
	if err := s.addToReply(p); err != nil {
		return 0, err
	}
	if err := s.out.flush(); err != nil {
		return 0, err
	}
	return len(p), nil
}

// flushResponse is RequestCtx.Flush.
func (s *session) flushResponse(resp *Response) error {
	s.out.mu.Lock()
	defer s.out.mu.Unlock()
	if s.ctx.timeoutResponse.Load() != nil || s.ctx.aborted {
		return ErrRequestEnded
	}
	if err := s.startGradually(resp); err != nil {
		return err
	}
	if !resp.IsBodyStream() {
		s.reserveResponse(resp) // it has begun, and so cannot be refused
		if err := s.addToReply(resp.Body()); err != nil {
			return err
		}
		s.releaseFlushed(resp)
	}
	if err := s.out.flush(); err != nil || !s.reply.mute {
		return err
	}
	// Without this, an endless stream would go on writing into the void.
	return ErrNoResponseBody
}

// sendInterim is RequestCtx.SendInterim.
func (s *session) sendInterim(head *ResponseHeader) error {
	s.out.mu.Lock()
	defer s.out.mu.Unlock()
	if s.reply.state != unstarted || !s.request.http11 {
		return nil
	}
	if head.StatusCode() == StatusContinue {
		s.reply.owesContinue = false
	}
	s.out.buf = http1.AppendResponseHead(s.out.buf, msgops.ResponseHead(head), &fields.Framing{Length: fields.UntilClose})
	return s.out.flush()
}
