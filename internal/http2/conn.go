// Package http2 is the server's side of an HTTP/2 connection (RFC 9113): streams, flow
// control and the bounds on floods. It touches no socket and starts no goroutine.
//
// Heads and trailers enter and leave as HTTP/1.1 text, so that one parser judges the
// requests of both protocols, and one piece of code composes the responses.
package http2

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/tinehttp/tine/internal/limit"
	frame "golang.org/x/net/http2"
)

const (
	// MaxStreams is how many streams of a connection may be open, and how many may be served at once.
	MaxStreams = 250

	// InitialWindow is how much of its body a stream may send before any has been read.
	InitialWindow = 65535

	// The connection's window is renewed as data arrives, not as it is read, so a
	// stream that nobody reads cannot shut out the others.
	connWindow = 16 << 20

	maxWindow       = 1<<31 - 1
	maxStreamID     = 1<<31 - 1
	maxFrameSize    = 16 << 10
	frameHeaderSize = 9
	tableSize       = 4096
)

// errStreamClosed is what a stream returns once it was reset or its connection has failed.
var errStreamClosed = errors.New("the HTTP/2 stream is closed")

// ErrOutputBusy is a deadline that has passed while the stream waited for the connection's
// earlier output to leave. Whether that is too slow is for Host.Write to judge.
var ErrOutputBusy = fmt.Errorf("the HTTP/2 connection is busy: %w", os.ErrDeadlineExceeded)

// Host is what a Conn needs of its server. Only Write may block or call the Conn.
type Host interface {
	// Now tells the time on a monotonic clock. It is never zero.
	Now() time.Duration
	// Write sends all of p to the client. Calls do not overlap.
	Write(p []byte) error
	// Summon has another goroutine call Work.
	Summon()
	// Wake has the reading goroutine call Review.
	Wake()
	// NoMemory is told of input that was refused for lack of memory, and that no Stream shows.
	NoMemory()
	limit.Client
}

// Limits are the settings of a Conn. Only Local may be zero.
type Limits struct {
	Budget      *limit.Budget
	StreamSize  int64         // the memory that serving a stream takes, with its goroutine
	Local       bool          // the connection is a Unix socket
	MaxHeadSize int           // of a head or a trailer, as text
	HeadTimeout time.Duration // for the preface, and for each block of fields
	IdleTimeout time.Duration
	DrainGrace  time.Duration // for the first request, once a drain has begun
}

// Conn is one connection. One goroutine at a time passes it the client's input, and never
// waits in it for anything but its lock. The goroutines that it summons do the rest.
type Conn struct {
	// Memory is charged for the connection's own buffers, until Finish.
	Memory limit.Reservation

	host    Host
	limits  Limits
	account limit.Account

	mu      sync.Mutex
	settled sync.Cond // a stream or a write has ended
	framer  *frame.Framer
	failed  bool // nothing is added to the output any more

	// Input.
	source   bytes.Reader // what the framer reads
	partial  []byte       // the start of a frame, or of the preface
	stage    stage
	block    fieldBlock
	received int64 // bytes of body, over all streams
	unacked  int   // of the connection's window
	patience patience
	informed bool // the client has acknowledged our SETTINGS

	// Streams.
	streams     map[uint32]*Stream // those that are open or half closed
	highestID   uint32
	accepted    uint64
	dropped     []uint32  // recently reset by us, so that their frames may still arrive
	queue       []*Stream // not yet served
	queuedBytes int       // of their heads, and of the trailers of open streams
	serving     int
	waiters     int  // streams' goroutines that wait for the client
	starving    bool // a stream waits for memory or is being refused, and the queue with it
	summoned    bool

	// Output.
	encoder      encoder
	pending      []byte
	writing      bool
	writes       uint64 // that have ended
	controls     int    // frames in pending that wait for no window
	window       int64
	streamWindow int64     // what a new stream starts with
	waiting      []*Stream // for a window or for room in pending, longest first
	promised     int       // of the room in pending, to the streams that have a turn
	sent         int64     // bytes of body, over all streams

	// For Activity.
	progressAt  time.Duration
	movedBefore int64

	declining
	parting
}

// stage is how far the client's input has got.
type stage uint8

const (
	beforePreface stage = iota
	beforeSettings
	inFrames
	inputEnded
)

// NewConn returns a connection that expects the client's preface.
func NewConn(host Host, limits Limits) *Conn {
	limits.MaxHeadSize = min(limits.MaxHeadSize, 1<<28) // so that its multiples fit an int
	c := &Conn{host: host, limits: limits, streams: map[uint32]*Stream{}, window: InitialWindow, streamWindow: InitialWindow}
	c.settled.L = &c.mu
	c.account.Init(limits.Budget, host)
	c.Memory.Init(&c.account)
	c.framer = frame.NewFramer((*pendingWriter)(c), &c.source)
	c.framer.SetReuseFrames()
	c.block.init(limits.MaxHeadSize)
	c.block.local = limits.Local
	c.encoder.init()
	c.idleSince = host.Now()
	c.block.began, c.progressAt = c.idleSince, c.idleSince
	c.patience.init(c.idleSince)

	// The framer's writes go to memory, and fail only for an invalid argument.
	_ = c.framer.WriteSettings(
		frame.Setting{ID: frame.SettingMaxConcurrentStreams, Val: MaxStreams},
		frame.Setting{ID: frame.SettingMaxHeaderListSize, Val: 2 * uint32(limits.MaxHeadSize)}, // it counts 32 bytes more for each field
	)
	_ = c.framer.WriteWindowUpdate(0, connWindow-InitialWindow)
	return c
}

type pendingWriter Conn

func (w *pendingWriter) Write(p []byte) (int, error) {
	if !w.failed {
		w.pending = (*Conn)(w).appendCharged(w.pending, p)
	}
	return len(p), nil
}
