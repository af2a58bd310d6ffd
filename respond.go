package tine

import (
	"fmt"
	"io"
	"os"

	"github.com/tinehttp/tine/internal/buffers"
	"github.com/tinehttp/tine/internal/http1"
	"github.com/tinehttp/tine/message"
)

// answerTimeout answers while a goroutine still has the ctx. That can reach the
// session and the connection, so neither serves another request.
func (s *session) answerTimeout(resp *Response) {
	s.abandoned = true
	if s.retractReply() {
		var closing Response
		resp.CopyTo(&closing)
		closing.SetConnectionClose()
		if err := s.sendWhole(&closing); err != nil {
			s.retractReply()
		}
	}
	s.ending = max(s.ending, lingerBriefly)
}

// respond sends the handler's response.
func (s *session) respond() error {
	ctx, resp := s.ctx, &s.ctx.Response
	if s.isOrdinary(resp) {
		if body := resp.Body(); len(body) <= outputSize {
			return s.sendOrdinary(resp, body)
		}
	}
	if ctx.aborted {
		s.abortReply()
		return nil
	}
	if s.body.stream != nil && resp.StatusCode() < StatusBadRequest {
		if err := s.streamFault(); err != nil {
			return err // the handler took part of a body for the whole
		}
	}
	if s.stream != nil && !s.respondOnStream(resp) {
		return nil
	}
	if ctx.hijack == nil || !ctx.hijackSilently {
		if !resp.IsBodyStream() && !s.affordResponse(resp) {
			return errNoMemory
		}
		if err := s.sendResponse(resp); err != nil {
			return err
		}
	}
	if ctx.hijack != nil {
		s.ending = hijack
	}
	return nil
}

// isOrdinary reports whether none of the cases applies that startReply weighs: the
// body is whole and is sent, the request has been read, and the connection stays.
func (s *session) isOrdinary(resp *Response) bool {
	status := resp.StatusCode()
	return s.request.ordinary && s.body.stream == nil && s.bodyDone() && !s.ctx.flushed && s.ctx.hijack == nil &&
		http1.StatusAllowsBody(status) && status != StatusResetContent &&
		!resp.SkipBody && !resp.IsBodyStream() && !resp.ConnectionClose() && !message.HasResponseTrailer(&resp.Header) &&
		!s.service.draining.Load()
}

func (s *session) sendOrdinary(resp *Response, body []byte) error {
	r, out := &s.reply, &s.out
	out.mu.Lock()
	defer out.mu.Unlock()
	r.status, r.framing.Length, r.framing.Close, r.framing.KeepAlive = resp.StatusCode(), int64(len(body)), false, false
	s.appendHead(resp)
	out.buf, r.sent = append(out.buf, body...), int64(len(body))
	return s.replyFinished(resp)
}

// streamFault returns what went wrong with a streamed request body, if anything.
func (s *session) streamFault() (err error) {
	if s.body.stream != nil {
		s.withBody(func() {
			if !s.bodyDone() {
				err = s.body.err
			}
		})
	}
	return err
}

// affordResponse charges a large body for the time that a client may take to read
// it. Only a GET is refused this late, since it has had no effect.
func (s *session) affordResponse(resp *Response) bool {
	size := int64(len(resp.Body()))
	if size <= outputSize || s.request.isHead || message.ResponseBodyIsRaw(resp) {
		return true
	}
	memory, limit := &s.service.server.memory, s.service.maxBuffered
	if s.request.isGet && !s.ctx.flushed && !memory.hasRoom(&s.memory, limit) {
		return false
	}
	memory.charge(&s.memory, min(size, limit/4)) // one huge download must not shut out the rest
	return true
}

func (s *session) sendResponse(resp *Response) error {
	if resp.IsBodyStream() {
		return s.sendStream(resp)
	}
	return s.sendWhole(resp)
}

// sendWhole sends a body that is in memory, or the rest of one that was flushed.
func (s *session) sendWhole(resp *Response) error {
	body := resp.Body()
	s.out.mu.Lock()
	defer s.out.mu.Unlock()
	if s.reply.state == unstarted {
		length := int64(len(body))
		if s.request.isHead && length == 0 { // the handler spared itself the body
			length = declaredLength(resp, http1.UntilClose)
		}
		if err := s.startReply(resp, length, false); err != nil {
			return err
		}
	}
	if err := s.addToReply(body); err != nil {
		return err
	}
	return s.finishReply(resp)
}

func declaredLength(resp *Response, otherwise int64) int64 {
	length := int64(resp.Header.ContentLength())
	if length > 0 || (length == 0 && (resp.IsBodyStream() || resp.Header.Peek(HeaderContentLength) != nil)) {
		return length
	}
	return otherwise
}

// startGradually adds the head of a response whose body is still to be made. The
// caller holds output.mu.
func (s *session) startGradually(resp *Response) error {
	switch s.reply.state {
	case unstarted:
		return s.startReply(resp, declaredLength(resp, http1.Chunked), true)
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
	if s.out.hold(); err == nil && resp.ImmediateHeaderFlush {
		err = s.out.flush()
	}
	mute := s.reply.mute
	s.out.mu.Unlock()

	if err == nil && !mute {
		err = s.sendStreamBody(resp.BodyStream(), declaredLength(resp, -1))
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

func (s *session) sendStreamBody(stream io.Reader, size int64) error {
	switch stream := stream.(type) {
	case streamWriter:
		return stream.RunStreamWriter((*replyWriter)(s))
	case *os.File:
		return s.sendFile(stream, size)
	}
	return s.copyStream(stream, size)
}

// copyStream sends each piece as it is read, up to size unless that is negative.
func (s *session) copyStream(stream io.Reader, size int64) error {
	buf := buffers.Get(outputSize)[:outputSize]
	defer buffers.Put(buf)
	for size != 0 {
		if size > 0 {
			buf = buf[:min(size, outputSize)]
		}
		n, err := stream.Read(buf)
		if n > 0 {
			if _, err := (*replyWriter)(s).Write(buf[:n]); err != nil {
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
		if err := s.addToReply(resp.Body()); err != nil {
			return err
		}
		resp.ResetBody()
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
	s.out.buf = message.AppendResponseHead(s.out.buf, head, &message.Framing{Length: http1.UntilClose})
	return s.out.flush()
}

// abortReply ends the stream or the connection in place of the response.
func (s *session) abortReply() {
	if s.retractReply() {
		s.reply.state, s.reply.status, s.ending = finished, 0, max(s.ending, lingerBriefly)
	}
}
