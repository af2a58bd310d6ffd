package tine

import (
	"io"
	"math"
	"sync"
	"time"

	"github.com/tinehttp/tine/internal/buffers"
	"github.com/tinehttp/tine/internal/limit"
	"github.com/tinehttp/tine/internal/msgops"
	"github.com/tinehttp/tine/internal/poison"
)

const (
	// A body's buffer starts at firstBodyBuffer and grows when it is full, so memory follows
	// the bytes received and not the length declared. Large steps save copying, while there
	// is memory to spare.
	firstBodyBuffer = 16 << 10
	fastBodyGrowth  = 8
	slowBodyGrowth  = 2

	// A body that has brought provenBody bytes, at a rate that brings all of it within
	// promptBody, may reserve the rest at once.
	provenBody = 64 << 10
	promptBody = 10 * time.Second

	// usualFormIndex is room for the names and headers of a form with a few dozen fields.
	usualFormIndex = 64 << 10
)

// requestBody is the progress of the body that is being read.
type requestBody struct {
	declared    int64 // or fields.Chunked
	received    int64
	limit       int64  // on all of it
	memoryLimit int64  // on what collect takes
	pending     []byte // parsed and not yet read; it lies in the input buffer
	err         error  // io.EOF at the end
	readErr     error  // of the last read from the connection
	done        bool   // err is io.EOF
	pace        pace
	arming      sync.Mutex // keeps a read from undoing the deadline that another goroutine sets
	reserved    int64      // for buffer
	buffer      []byte     // from collect
	stream      *bodyStream
	window      int // of an HTTP/2 stream

	// Since collect began.
	reservedForForm int64
	waited          time.Duration // for the client
}

func (s *session) beginBody(length int64, fault error) {
	b := &s.body
	b.declared, b.received, b.limit, b.pending, b.stream = length, 0, math.MaxInt64, nil, nil
	if b.err, b.done = fault, fault == nil && length == 0; b.done {
		b.err = io.EOF
		s.parser.EndEmptyMessage()
	}
	b.pace.debt, b.reserved = 0, 0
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
		b.limit = orDefault(verdict.MaxBodySize, 0, math.MaxInt64)
		b.memoryLimit = b.limit
	}
	msgops.LimitForm(&s.ctx.Request, int(min(b.memoryLimit, math.MaxInt)))
	if b.declared < 0 || b.declared > msgops.SmallText {
		s.out.noteGrowth() // its form may stay behind
	}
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
		if err == nil {
			err = msgops.ReserveForm(&s.ctx.Request, b.pending, 0)
		}
		s.tookBody(len(b.pending))
		return err
	}
	s.uncountHandler()                           // a slow upload is not a blocked handler
	if err := s.out.lockAndFlush(); err != nil { // earlier answers do not wait for the upload
		return err
	}
	s.chargeBuffers()
	body, err := s.collect()
	s.ctx.Request.SetBodyRaw(body)
	s.ctx.began = svc.clock.exact()
	return err
}

// collect reads the rest of the body into memory.
func (s *session) collect() ([]byte, error) {
	b := &s.body
	if b.declared-b.received > b.memoryLimit {
		b.err = ErrBodyTooLarge
	}
	b.reservedForForm, b.waited = 0, 0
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
			return s.collected()
		}
		if err != nil {
			return nil, err
		}
	}
}

// collected returns the whole body, once there is room to parse it too.
func (s *session) collected() ([]byte, error) {
	b := &s.body
	if err := msgops.ReserveForm(&s.ctx.Request, b.buffer, b.reservedForForm); err != nil {
		b.err, b.done = err, false
		return nil, err
	}
	return b.buffer, nil
}

func (s *session) growBody() bool {
	b := &s.body
	total := b.limit
	if b.declared > 0 {
		total = b.declared
	}
	have := int64(len(b.buffer))
	most := have + int64(len(b.pending)) + (total - b.received)
	size, forForm := s.nextBodySize(have, min(most, math.MaxInt))
	more := int64(buffers.Capacity(int(size))) - b.reserved
	if size <= have || !s.memory.Reserve(more+forForm) {
		return false
	}
	b.reserved += more
	b.reservedForForm += forForm
	b.buffer = buffers.Grow(b.buffer, int(size))
	return true
}

// nextBodySize returns how far a full buffer grows, and what to reserve with it for a form.
//
// Uploads that each hold a part of what they need can fill the budget, so that none can
// finish. So the upper half of it goes to prompt ones whole, and they take turns.
func (s *session) nextBodySize(have, most int64) (size, forForm int64) {
	b, budget := &s.body, &s.service.server.memory
	growth := int64(slowBodyGrowth)
	if budget.Plentiful() {
		growth = fastBodyGrowth
	}
	step := min(max(have*growth, firstBodyBuffer), most)

	whole, proof, room := most, int64(provenBody), budget.Limit()
	if b.declared < 0 { // a guess must not make a small request large, or take most of the budget
		whole, proof, room = min(most, DefaultMaxRequestBodySize), limit.SmallSize, room/2
	}
	if have < proof || whole <= have || whole > room {
		return step, 0
	}
	forForm = msgops.FormTextSize(&s.ctx.Request, whole)
	if forForm > 0 {
		forForm += usualFormIndex
	}
	isShort := budget.Used()+whole+forForm > budget.Limit()/2
	isPrompt := b.waited < promptBody/time.Duration(whole/have)
	if isShort && isPrompt && (b.declared > 0 || whole+forForm <= room) {
		return whole, forForm
	}
	return step, 0
}

// bodyDone reports whether the request has been read to its end.
func (s *session) bodyDone() bool { return s.body.done }
