package tine

import (
	"bytes"
	"errors"
	"fmt"
	"time"

	"github.com/tinehttp/tine/internal/fields"
	"github.com/tinehttp/tine/internal/http1"
	"github.com/tinehttp/tine/internal/msgops"
	"github.com/tinehttp/tine/message"
)

var errLongerThanDeclared = errors.New("response body is longer than its Content-Length")

type replyState uint8

const (
	unstarted replyState = iota
	started              // the head is in the output
	finished
)

// A reply is the response as it goes onto the wire. It is guarded by output.mu,
// which every method in this file needs unless it says that it locks.
type reply struct {
	state         replyState
	status        int   // zero until it has started
	owesContinue  bool  // the client waits for 100 Continue
	length        int64 // what is still to come, fields.Chunked or fields.UntilClose
	mute          bool  // no body is sent
	ending        ending
	closesNothing bool // resetting the ctx will call none of the users' code
	resetsOnClose bool // see closeNormally
	earlier       earlierOutput

	sent      int64 // bytes of the body so far, once it has started
	observers []func(status int, bodyBytes int64)

	// Where the head lies, for as long as output.flushes has this value.
	start   int
	flushes uint64

	framing   fields.Framing
	dateUntil instant
	deadline  time.Time // where defaultWriteDeadline keeps it, to allocate nothing
}

func (r *reply) begin(expectsContinue bool) {
	r.state, r.status, r.owesContinue, r.ending, r.closesNothing = unstarted, 0, expectsContinue, stayOpen, false
}

func (r *reply) renewDate(svc *service) {
	now := time.Now()
	if r.framing.Date = r.framing.Date[:0]; !svc.dialect.OmitDate {
		r.framing.Date = message.AppendHTTPDate(r.framing.Date, now)
	}
	r.dateUntil = svc.clock.InstantOf(now) + time.Second - time.Duration(now.Nanosecond())
}

// sendContinue asks for the body, if the client waits for that. It locks.
func (s *session) sendContinue() {
	if !s.parser.Head.ExpectContinue {
		return
	}
	s.out.mu.Lock()
	defer s.out.mu.Unlock()
	if s.reply.owesContinue {
		s.appendContinue()
		_ = s.out.flush() // the read that follows fails too
	}
}

func (s *session) appendContinue() {
	s.reply.owesContinue = false
	s.out.buf = append(s.out.buf, http1.Continue...)
}

// startReply adds the head. length is the body's, or fields.Chunked if unknown.
// The body of a gradual reply may be made from that of the request.
func (s *session) startReply(resp *Response, length int64, gradual bool) error {
	status := resp.StatusCode()
	if (status < 200 && (status != StatusSwitchingProtocols || s.stream != nil)) || status > 999 {
		return fmt.Errorf("%d is not the status code of a final response", status)
	}
	if status == StatusSwitchingProtocols && !s.request.http11 && !s.service.dialect.Lenient {
		return errCannotSwitch
	}
	if gradual || length > outputSize { // it can fail when part of it has left
		s.sendEarlier()
	}
	if s.reply.owesContinue && status >= StatusBadRequest {
		gradual = false // a refusal does not ask for the body, however it is sent
	}
	if s.reply.owesContinue && (gradual || status == StatusSwitchingProtocols) { // RFC 9110 7.8
		s.appendContinue()
	}
	r := &s.reply
	switches := status == StatusSwitchingProtocols || (s.request.isConnect && status/100 == 2 && s.opensTunnel())
	r.mute = true
	switch {
	case switches || !fields.StatusAllowsBody(status):
		length = fields.UntilClose
	case status == StatusResetContent || (resp.SkipBody && !s.request.isHead):
		length = 0
	case !s.request.http11 && length == fields.Chunked:
		length, r.mute = fields.UntilClose, s.request.isHead
	case s.request.http11 && msgops.ResponseHead(&resp.Header).HasTrailer():
		length, r.mute = fields.Chunked, s.request.isHead
	default:
		r.mute = s.request.isHead
	}
	r.ending = s.endingAfter(resp, gradual, switches || (length == fields.UntilClose && !r.mute))
	r.state, r.status, r.length, r.owesContinue = started, status, length, false
	r.start, r.flushes, r.sent = len(s.out.buf), s.out.flushes, 0
	if r.endsWithConnection() { // then no other end, a crash included, can pass for that of the body
		r.resetsOnClose = true
		s.resetOnClose()
	}
	f := &r.framing
	f.Length, f.Close, f.KeepAlive = length, r.ending != stayOpen && !switches, r.ending == stayOpen && !s.request.http11
	s.appendHead(resp)
	return nil
}

func (s *session) appendHead(resp *Response) {
	if s.service.clock.coarse() >= s.reply.dateUntil {
		s.reply.renewDate(s.service)
	}
	s.out.pace.debt = 0
	s.out.buf = http1.AppendResponseHead(s.out.buf, msgops.ResponseHead(&resp.Header), &s.reply.framing)
}

// endingAfter decides what becomes of the connection, in time to announce it.
func (s *session) endingAfter(resp *Response, gradual, mustClose bool) ending {
	if s.stream != nil {
		return stayOpen
	}
	bodyInTheWay := (s.body.stream != nil || !s.bodyDone()) && !gradual && !s.clearBodyAway()
	switch {
	case bodyInTheWay:
		return lingerLong
	case s.request.close && !s.request.hasBody && len(s.in.unread()) == 0:
		return closeNow
	case s.request.close, mustClose, resp.ConnectionClose(), s.mayHaveTunnelData():
		return lingerBriefly
	case s.service.draining.Load() && !s.nextHasArrived():
		return lingerBriefly
	}
	return stayOpen
}

// clearBodyAway skips what has arrived of a body that was not read, and reports
// whether the connection is worth keeping for the rest. If another goroutine is
// reading just now, endBody decides.
func (s *session) clearBodyAway() bool {
	worthKeeping := true
	s.withBody(func() {
		if s.bodyDone() {
			return
		}
		if s.body.stream != nil {
			s.body.stream.session = nil // or a reader that is left would miss what is skipped
		}
		s.skipBuffered()
		worthKeeping = s.bodyDone() || (s.canSkipRest() && !s.reply.owesContinue)
	})
	return worthKeeping
}

// nextHasArrived reports whether a whole head waits behind this request.
func (s *session) nextHasArrived() (arrived bool) {
	s.withBody(func() { arrived = s.bodyDone() && bytes.Contains(s.in.unread(), []byte("\r\n\r\n")) })
	return arrived
}

// addToReply adds a piece of the body.
func (s *session) addToReply(p []byte) error {
	r, out := &s.reply, &s.out
	switch {
	case r.state != started:
		return ErrRequestEnded
	case r.mute || len(p) == 0:
		return out.err
	case r.length == fields.Chunked && s.stream == nil:
		out.buf = http1.AppendChunkSize(out.buf, len(p))
		out.write(p)
		out.buf = append(out.buf, http1.CRLF...)
	case r.length < 0:
		out.write(p)
	case int64(len(p)) > r.length:
		return errLongerThanDeclared
	default:
		r.length -= int64(len(p))
		out.write(p)
	}
	if out.err == nil {
		r.sent += int64(len(p))
	}
	return out.err
}

func (s *session) finishReply(resp *Response) error {
	r, out := &s.reply, &s.out
	switch {
	case r.mute:
	case r.length > 0:
		return fmt.Errorf("response body is %d bytes short of its Content-Length", r.length)
	case s.stream == nil && r.length == fields.Chunked:
		out.buf = http1.AppendTrailer(append(out.buf, http1.LastChunk...), msgops.ResponseHead(&resp.Header))
	case s.stream != nil && msgops.ResponseHead(&resp.Header).HasTrailer():
		out.framed.trailer = http1.AppendTrailer(out.framed.trailer, msgops.ResponseHead(&resp.Header))
	}
	s.ending, out.framed.ends = max(s.ending, r.ending), s.stream != nil
	return s.replyFinished(resp)
}

func (s *session) replyFinished(resp *Response) error {
	r, out := &s.reply, &s.out
	r.state = finished
	if len(out.buf) >= outputSize {
		_ = out.flush() // kept in out.err
	}
	r.closesNothing = !s.abandoned && !resp.IsBodyStream() && !msgops.HoldsClosers(&s.ctx.Request)
	// The next handler may block (for a streamed request, see endBody), or a Close.
	if (s.body.stream == nil && len(s.in.unread()) > 0) || !r.closesNothing {
		out.hold()
	}
	return out.err
}

// retractReply takes back a reply of which nothing has been sent. If that is too
// late it ends the connection, so that the client can tell. It locks.
func (s *session) retractReply() bool {
	s.out.mu.Lock()
	defer s.out.mu.Unlock()
	r := &s.reply
	switch {
	case s.out.err != nil:
		s.ending = reset
	case r.state == unstarted:
		return true
	case r.state == started && r.flushes == s.out.flushes:
		s.out.buf, r.state = s.out.buf[:r.start], unstarted
		s.out.framed.clear()
		s.closeNormally()
		return true
	case r.state == started && r.endsWithConnection():
		s.ending = reset
	default:
		s.ending = max(s.ending, lingerBriefly)
	}
	r.state = finished
	return false
}
