package http2

import (
	"io"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/tinehttp/tine/internal/limit"
	frame "golang.org/x/net/http2"
)

// Stream is one request and its response. One goroutine may read while another sends. It is
// reused after the function that Work gave it to has returned, unless that calls Keep.
type Stream struct {
	Head    []byte // the request's head, as HTTP/1.1 text with no Transfer-Encoding
	HasBody bool   // the head did not end the stream
	Number  uint64 // its place among the connection's requests, from 1

	// Starved says that there is no memory to serve it. It must be refused without a wait.
	Starved bool
	// Memory is all that the request holds. It is released once the stream has been served.
	Memory limit.Reservation

	conn *Conn
	streamState
	trailer            []byte
	readable, writable waiter
}

type streamState struct {
	id       uint32
	opened   time.Duration
	queued   bool
	closed   bool
	kept     bool
	gone     bool // the client has, or seems to have
	onCancel func()

	// The request's body.
	requestEnded       bool
	declared, received int64
	body               []byte // body[taken:] is unread
	taken              int
	lostData           bool // for lack of memory
	allowed            int  // what the client may still send
	freed              int  // what has been read and not yet allowed again
	windowSize         int

	// The response.
	answered    bool // a head has been sent
	window      int64
	wantsWindow bool  // what waits is data
	wantsRoom   int   // how much it adds to the output in one turn
	hasTurn     bool  // it may add a frame although the output is full
	reserved    int64 // of the connection's window, for that frame
}

var spareStreams = sync.Pool{New: func() any {
	return &Stream{readable: waiter{poked: make(chan struct{}, 1)}, writable: waiter{poked: make(chan struct{}, 1)}}
}}

// openStream returns nil if there is no memory for a stream with this head.
func (c *Conn) openStream(id uint32, headSize int) *Stream {
	s := spareStreams.Get().(*Stream)
	s.Memory.Init(&c.account)
	if !s.Memory.ReserveArrived(int64(queuedStreamSize + headSize + cap(s.trailer))) {
		s.Memory.Init(nil)
		spareStreams.Put(s)
		return nil
	}
	c.accepted, c.lastID = c.accepted+1, id
	s.conn, s.Number, s.Starved = c, c.accepted, false
	s.streamState = streamState{
		id: id, opened: c.host.Now(), queued: true, allowed: InitialWindow, windowSize: InitialWindow, window: c.streamWindow,
	}
	c.streams[id], c.progressAt = s, s.opened
	return s
}

func (s *Stream) recycle() {
	if s.kept {
		s.Memory.Close()
		return
	}
	s.Memory.Release()
	s.Memory.Init(nil)
	s.conn, s.Head, s.trailer = nil, keepIfSmall(s.Head), keepIfSmall(s.trailer)
	s.readable.fixed, s.writable.fixed = false, false
	spareStreams.Put(s)
}

// Keep rules out reuse, for a stream that other goroutines may still call.
func (s *Stream) Keep() { s.kept = true }

// takeData adds the data of a frame whose size, with padding, is within the window.
func (s *Stream) takeData(data []byte, size int, last bool) {
	c := s.conn
	s.received += int64(len(data))
	if s.declared >= 0 && (s.received > s.declared || (last && s.received < s.declared)) {
		c.refuse(s.id, frame.ErrCodeProtocol)
		return
	}
	if len(data) > 0 {
		if !s.lostData && !s.keepData(data) {
			s.lostData = true
			s.dropBody()
		}
		c.received += int64(len(data))
		c.patience.earn(dataCredit)
	}
	s.allowed, s.requestEnded = s.allowed-size, last
	s.free(size - len(data))
	s.readable.poke()
}

// free lets the client send n more bytes, once enough have gathered to be worth a frame.
func (s *Stream) free(n int) {
	if s.freed += n; s.freed >= s.windowSize/4 && !s.requestEnded {
		s.conn.writeWindowUpdate(s.id, s.freed)
		s.allowed, s.freed = s.allowed+s.freed, 0
		s.conn.summonIfNeeded()
	}
}

// HasInput reports whether Read would return without a wait.
func (s *Stream) HasInput() bool {
	s.conn.mu.Lock()
	defer s.conn.mu.Unlock()
	return len(s.body) > 0 || s.requestEnded
}

// Read waits for more of the request's body. others is how much came for other streams
// meanwhile: a client that sends its uploads one after another has not stalled.
func (s *Stream) Read(p []byte, deadline time.Time) (n int, others int64, _ error) {
	c := s.conn
	c.mu.Lock()
	defer c.mu.Unlock()
	s.readable.propose(deadline)
	for before := c.received; len(s.body) == 0; {
		switch {
		case s.closed:
			return 0, 0, errStreamClosed
		case s.lostData:
			return 0, 0, ErrNoMemory
		case s.requestEnded:
			return 0, 0, io.EOF
		case c.stage == inputEnded:
			return 0, 0, io.ErrUnexpectedEOF
		case !c.await(&s.readable):
			return 0, c.received - before, os.ErrDeadlineExceeded
		}
	}
	n = copy(p, s.body[s.taken:])
	if s.taken += n; s.taken == len(s.body) {
		s.dropBody()
	}
	s.free(n)
	return n, 0, nil
}

// Trailer returns the request's trailer as HTTP/1.1 text, or nothing, once Read has returned io.EOF.
func (s *Stream) Trailer() []byte { return s.trailer }

// SetReadDeadline replaces the deadline of every Read, also of one that is waiting.
func (s *Stream) SetReadDeadline(deadline time.Time) { s.setDeadline(&s.readable, deadline) }

// SetWriteDeadline is SetReadDeadline for AwaitTurn.
func (s *Stream) SetWriteDeadline(deadline time.Time) { s.setDeadline(&s.writable, deadline) }

func (s *Stream) setDeadline(w *waiter, deadline time.Time) {
	s.conn.mu.Lock()
	defer s.conn.mu.Unlock()
	w.deadline, w.fixed = deadline, true
	w.poke()
}

// WatchCancel has f called once, when the stream is reset or the client has stopped
// sending. f must not block. A nil f ends the watch.
func (s *Stream) WatchCancel(f func()) {
	s.conn.mu.Lock()
	defer s.conn.mu.Unlock()
	if s.onCancel = f; s.gone {
		s.cancel()
	}
}

func (s *Stream) cancel() {
	if s.gone = true; s.onCancel != nil {
		s.onCancel()
		s.onCancel = nil
	}
	s.readable.poke()
	s.writable.poke()
}

// Reason is why the server resets a stream.
type Reason = frame.ErrCode

// The reasons that a server has.
const (
	Failed      = frame.ErrCodeInternal
	TooSlow     = frame.ErrCodeCancel
	Overloaded  = frame.ErrCodeEnhanceYourCalm
	NeedsHTTP11 = frame.ErrCodeHTTP11Required
)

// Reset ends the stream, unless it has ended.
func (s *Stream) Reset(reason Reason) {
	s.conn.mu.Lock()
	defer s.conn.mu.Unlock()
	s.reset(reason)
}

func (s *Stream) reset(reason Reason) {
	if c := s.conn; !s.closed {
		c.writeReset(s.id, reason)
		s.abort()
		c.summonIfNeeded()
	}
}

// abort closes a stream whose response is no longer wanted. If it was still queued, it is reused.
func (s *Stream) abort() {
	c := s.conn
	s.close()
	s.cancel()
	if s.queued {
		c.queue = without(c.queue, s)
		c.queuedBytes -= len(s.Head)
		s.recycle()
	}
}

func (s *Stream) close() {
	c := s.conn
	s.closed = true
	delete(c.streams, s.id)
	c.queuedBytes -= len(s.trailer)
	c.waiting = without(c.waiting, s)
	if s.returnTurn() {
		c.dealTurns()
	}
	if s.HasBody {
		s.dropBody()
		s.readable.poke()
	}
	if len(c.streams) == 0 {
		c.becameIdle()
	}
}

func without(streams []*Stream, s *Stream) []*Stream {
	if i := slices.Index(streams, s); i >= 0 {
		return slices.Delete(streams, i, i+1)
	}
	return streams
}
