package tine

import (
	"net"
	"net/netip"
	"time"
	"unsafe"

	"github.com/tinehttp/tine/internal/buffers"
	"github.com/tinehttp/tine/internal/fields"
	"github.com/tinehttp/tine/internal/http2"
	"github.com/tinehttp/tine/internal/msgops"
	"github.com/tinehttp/tine/message"
)

// This file is what a session tells the memory budget. Its own structs, its usual input
// buffer and its goroutine are part of the cost of an HTTP/1 connection. A stream is
// charged streamSize for them, since descriptors do not limit streams.

const (
	streamSize = 24 << 10

	// smallBuffers is as much as ordinary requests leave behind in a session.
	smallBuffers = 4 << 10
)

var errNoMemory = message.ErrNoMemory

// ClientIP implements limit.Client.
func (s *session) ClientIP() netip.Addr {
	if s.forwarded.IsValid() {
		return s.forwarded
	}
	return s.connection.ClientIP()
}

// ClientIP implements limit.Client.
func (c *connection) ClientIP() netip.Addr { return ipOfAddr(c.remoteAddr()) }

func ipOfAddr(addr net.Addr) netip.Addr {
	tcp, _ := addr.(*net.TCPAddr)
	return tcp.AddrPort().Addr()
}

// reserveHead reserves what a long head or trailer is about to be parsed into.
func (s *session) reserveHead(head *fields.Section) error {
	if len(head.Bytes) <= msgops.SmallText {
		return nil
	}
	return s.reserveLongHead(head)
}

func (s *session) reserveLongHead(head *fields.Section) error {
	s.out.noteGrowth()
	if !s.memory.Reserve(msgops.HeadSize(head)) {
		return errNoMemory
	}
	return nil
}

// bufferSize returns the capacity of the buffers that earlier requests have grown. No
// handler may be running.
func (s *session) bufferSize() int64 {
	size := s.out.capacity.Load() + int64(cap(s.in.buf)-cap(s.in.usual))
	size += int64(cap(s.parser.Head.Fields)+cap(s.parser.Trailer.Fields)) * int64(unsafe.Sizeof(fields.Field{}))
	if s.ctx != nil && !s.abandoned {
		size += msgops.RequestCapacity(&s.ctx.Request) + msgops.ResponseCapacity(&s.ctx.Response)
	}
	return size
}

// chargeBuffers comes before a request waits with those buffers, however few it needs.
func (s *session) chargeBuffers() {
	if s.out.grown.Load() {
		s.chargeGrownBuffers()
	}
}

func (s *session) chargeGrownBuffers() {
	if more := s.bufferSize() - s.buffersCharged; more > smallBuffers {
		s.memory.Charge(more)
		s.buffersCharged += more
	}
}

// dropBuffers lets go of grown buffers between two requests, when all output has left.
func (s *session) dropBuffers() {
	if s.abandoned || !s.out.grown.Load() {
		return
	}
	s.out.mu.Lock()
	defer s.out.mu.Unlock()
	s.ctx, s.out.buf, s.out.framed = nil, nil, framed{}
	s.out.capacity.Store(0)
	s.out.grown.Store(false)
	s.parser.Head.Fields, s.parser.Trailer.Fields = nil, nil
	s.dropInput()
}

// dropInput returns to the usual input buffer, and forgets all that points into a grown one.
func (s *session) dropInput() {
	s.in.clear()
	s.parser.Head.Bytes, s.parser.Trailer.Bytes, s.parser.Data, s.body.pending = nil, nil, nil, nil
}

// releaseMemory ends the charges of a request.
func (s *session) releaseMemory() {
	s.buffersCharged = 0
	if s.out.source.Load() != 0 {
		s.out.source.Store(0)
	}
	if s.memory.InUse() { // spares most requests a call
		s.memory.Release()
	}
}

// idleWithBuffers is for the portable driver, whose idle connections keep their sessions.
// Nothing can evict those, so they get a small part of the budget.
func (s *session) idleWithBuffers() {
	s.releaseMemory()
	if budget := &s.service.server.memory; budget.Used() > budget.Limit()/4 {
		s.dropBuffers()
	}
	s.chargeBuffers()
}

// reserveResponse records what the response holds while its client reads it, and reports
// whether it may be sent. Only a GET is refused this late, since it has had no effect. The
// caller holds output.mu.
func (s *session) reserveResponse(resp *Response) bool {
	size := msgops.ResponseCapacity(resp)
	body := resp.Body()
	if len(body) > outputSize && msgops.ResponseBodyIsRaw(resp) && s.memory.PaysFor(&body[0]) {
		size += int64(len(body))
	}
	if size > smallBuffers {
		s.out.noteGrowth()
	}
	grown := size > s.out.source.Swap(size)
	if grown && s.reply.state == started { // the handler may go on for long after a flush
		s.out.chargeUnsent()
	}
	refusable := s.request.isGet && s.reply.state == unstarted
	return len(body) <= outputSize || !refusable || s.memory.TryReserveUnsent(size)
}

// releaseFlushed empties a response whose body has been flushed. An event stream may go on for
// hours after one large event, and cannot be evicted. The caller holds output.mu.
func (s *session) releaseFlushed(resp *Response) {
	before := msgops.ResponseCapacity(resp)
	msgops.RecycleBody(resp)
	if size := msgops.ResponseCapacity(resp); size < before {
		s.out.source.Store(size)
		s.out.chargeUnsent()
	}
}

// releaseBody gives up the request's body before a large response is sent. So an answer of
// the size of its request, which cannot be refused any more, finds room.
func (s *session) releaseBody(resp *Response) {
	b := &s.body
	if s.service.server.memory.Plentiful() || b.buffer == nil || b.stream != nil {
		return
	}
	if resp.IsBodyStream() || len(resp.Body()) <= outputSize || msgops.ResponseBodyIsRaw(resp) {
		return
	}
	s.ctx.Request.ResetBody()
	s.memory.Shrink(b.reserved)
	buffers.Put(b.buffer)
	b.buffer = nil
}

// awaitClient begins a wait for more of a request, in which that can be evicted. It
// follows the setting of the read deadline, which an eviction moves.
func (s *session) awaitClient() {
	s.markWaiting()
	s.reading.Begin(s.memory, 0, (*readInterrupter)(s))
}

// heardClient ends that wait after n bytes, and returns errNoMemory if it was evicted.
func (s *session) heardClient(n int) error {
	s.markWorking(int64(n))
	if s.reading.End(int64(n)) {
		return errNoMemory
	}
	return nil
}

// A readInterrupter fails a read and leaves the connection open, for the 503.
type readInterrupter session

func (r *readInterrupter) Interrupt() {
	past := time.Unix(1, 0)
	if r.stream != nil {
		r.stream.SetReadDeadline(past)
		return
	}
	_ = r.conn.SetReadDeadline(past) // a closed connection ends the read too
}

// A cutter ends a connection, or a stream, whose client cannot be told why.
type cutter connection

func (c *cutter) Interrupt() {
	if c.stream != nil {
		c.stream.Reset(http2.Overloaded)
		return
	}
	resetAndClose(bare(c.conn))
}

// noteGrowth says that some buffer of the session may have passed smallBuffers.
func (o *output) noteGrowth() {
	if !o.grown.Load() {
		o.grown.Store(true)
	}
}

// holdsMuch reports whether a write is worth awaitClient, which an ordinary one is spared.
func (o *output) holdsMuch() bool { return o.grown.Load() || o.memory.Contested() }

// awaitClient begins a wait for the client to read, in which the request can be evicted.
// It reports whether it holds enough for that.
func (o *output) awaitClient() (evictable bool) {
	o.c.markWaiting()
	return o.writing.Begin(o.memory, o.unsent(), (*cutter)(o.c))
}

// heardClient ends that wait after n bytes. An eviction is left in o.err.
func (o *output) heardClient(n int64) {
	o.c.markWorking(n)
	if o.writing.End(n) {
		o.err = errNoMemory
	}
}

func (o *output) capacityChanged() bool {
	return int64(cap(o.buf)+cap(o.framed.data)) != o.capacity.Load()
}

func (o *output) updateCapacity() {
	capacity := int64(cap(o.buf) + cap(o.framed.data))
	o.capacity.Store(capacity)
	if capacity > smallBuffers/2 { // the response's own buffer is as large again
		o.noteGrowth()
	}
	if o.c.stream != nil { // it may stay open for long, without ever waiting for its client
		o.chargeUnsent()
	}
}

func (o *output) unsent() int64 { return o.source.Load() + o.capacity.Load() }

func (o *output) chargeUnsent() {
	if size := o.unsent(); size > smallBuffers {
		o.memory.ChargeUnsent(size)
	}
}
