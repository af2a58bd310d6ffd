package tine

import (
	"github.com/tinehttp/tine/internal/fields"
	"github.com/tinehttp/tine/internal/msgops"
)

// answerTimeout answers while a goroutine still has the ctx. That can reach the
// session and the connection, so neither serves another request.
func (s *session) answerTimeout(resp *Response) {
	s.abandoned = true
	s.heedClose(resp)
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
	if ctx.aborted && !s.eventStreamCancelled() {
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
		s.releaseBody(resp)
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
		fields.StatusAllowsBody(status) && status != StatusResetContent &&
		!resp.SkipBody && !resp.IsBodyStream() && !resp.ConnectionClose() && !msgops.ResponseHead(&resp.Header).HasTrailer() &&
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

func (s *session) sendResponse(resp *Response) error {
	if !resp.IsBodyStream() {
		return s.sendWhole(resp)
	}
	if _, writes := resp.BodyStream().(streamWriter); !writes {
		s.memory.Charge(outputSize) // the buffer that it is read into
	}
	return s.sendStream(resp)
}

// sendWhole sends a body that is in memory, or the rest of one that was flushed.
func (s *session) sendWhole(resp *Response) error {
	body := resp.Body()
	s.out.mu.Lock()
	defer s.out.mu.Unlock()
	if !s.reserveResponse(resp) {
		msgops.RecycleBody(resp)
		return errNoMemory
	}
	if s.reply.state == unstarted {
		length := int64(len(body))
		if s.request.isHead && length == 0 { // the handler spared itself the body
			length = declaredLength(resp, fields.UntilClose)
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

// abortReply ends the stream or the connection in place of the response.
func (s *session) abortReply() {
	if s.retractReply() {
		s.reply.state, s.reply.status, s.ending = finished, 0, max(s.ending, lingerBriefly)
	}
}
