package replay

import (
	"bytes"
	"encoding/binary"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/net/http2/hpack"

	"github.com/tinehttp/tine/bench/internal/site"
)

// The parts of RFC 9113 that a replay needs. A Framer would cost as much as the server under test.
const (
	frameHeaderSize = 9

	frameData     = 0
	frameHeaders  = 1
	frameReset    = 3
	frameSettings = 4
	frameGoAway   = 7

	flagEndStream  = 1
	flagAck        = 1
	flagEndHeaders = 4

	// preface ends with empty SETTINGS, and a WINDOW_UPDATE of 1 GiB that lasts for the whole connection.
	preface = "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" +
		"\x00\x00\x00\x04\x00\x00\x00\x00\x00" +
		"\x00\x00\x04\x08\x00\x00\x00\x00\x00\x40\x00\x00\x00"
	settingsAck = "\x00\x00\x00\x04\x01\x00\x00\x00\x00"
)

// An http2Client holds a shape's request as HEADERS frames without a stream ID.
type http2Client struct {
	player  *Player
	streams int64
	first   []byte // fills the HPACK table
	later   []byte // refers to it
}

func newHTTP2Client(p *Player, shape Shape) *http2Client {
	var block bytes.Buffer
	encoder := hpack.NewEncoder(&block)
	fields := append([]site.Field{
		{Name: ":method", Value: "GET"},
		{Name: ":scheme", Value: "http"},
		{Name: ":authority", Value: "localhost"},
		{Name: ":path", Value: shape.path()},
	}, site.HTTP2Fields(shape.Headers)...)
	encode := func() []byte {
		block.Reset()
		for _, f := range fields {
			_ = encoder.WriteField(hpack.HeaderField{Name: f.Name, Value: f.Value}) // a Buffer never fails
		}
		frame := binary.BigEndian.AppendUint32(nil, uint32(block.Len())<<8|frameHeaders)
		frame = append(frame, flagEndStream|flagEndHeaders, 0, 0, 0, 0)
		return append(frame, block.Bytes()...)
	}
	c := &http2Client{player: p, streams: int64(shape.Streams)}
	c.first = encode()
	c.later = encode()
	return c
}

// open makes a new connection each time, because a server's goroutines may still hold the last.
func (c *http2Client) open(requests int64) net.Conn {
	return &http2Conn{client: c, ready: make(chan bool, 2), unread: []byte(preface), requests: requests, nextID: 1}
}

// An http2Conn sends a batch of requests, and the next when all of them have ended.
// Read waits only for the server's own frames, so deadlines do nothing.
type http2Conn struct {
	client *http2Client

	// ready gets true when the next batch may go, and false when the connection is over. It has room for one of each.
	ready       chan bool
	openStreams atomic.Int64
	answers     atomic.Int64
	ending      sync.Once
	closed      atomic.Bool

	// Only Read uses these.
	batch    []byte
	unread   []byte
	requests int64 // after this batch
	nextID   uint32
	atEOF    bool

	// Only Write uses these.
	header      [frameHeaderSize]byte
	headerSize  int // how much of header has arrived
	payloadLeft int
	hasSettings bool
}

func (c *http2Conn) Read(p []byte) (int, error) {
	if len(c.unread) == 0 {
		c.atEOF = c.atEOF || !<-c.ready || c.requests == 0
		if c.atEOF {
			return 0, io.EOF
		}
		c.fillBatch()
	}
	n := copy(p, c.unread)
	c.unread = c.unread[n:]
	return n, nil
}

func (c *http2Conn) fillBatch() {
	streams := min(c.client.streams, c.requests)
	c.requests -= streams
	c.openStreams.Store(streams)
	batch := c.batch[:0]
	for range streams {
		frame := c.client.later
		if c.nextID == 1 {
			batch = append(batch, settingsAck...)
			frame = c.client.first
		}
		start := len(batch)
		batch = append(batch, frame...)
		binary.BigEndian.PutUint32(batch[start+5:], c.nextID)
		c.nextID += 2
	}
	c.batch = batch
	c.unread = batch
}

// Write follows the server's frames, however it cuts or joins them.
func (c *http2Conn) Write(p []byte) (int, error) {
	for rest := p; len(rest) > 0; {
		if c.headerSize < frameHeaderSize {
			n := copy(c.header[c.headerSize:], rest)
			rest = rest[n:]
			c.headerSize += n
			if c.headerSize < frameHeaderSize {
				break
			}
			c.payloadLeft = int(binary.BigEndian.Uint32(c.header[:]) >> 8)
		}
		kind, flags := c.header[3], c.header[4]
		n := min(c.payloadLeft, len(rest))
		if kind == frameData {
			c.answers.Add(int64(bytes.Count(rest[:n], answerMark)))
		}
		rest = rest[n:]
		c.payloadLeft -= n
		if c.payloadLeft == 0 {
			c.headerSize = 0
			c.endFrame(kind, flags)
		}
	}
	return len(p), nil
}

func (c *http2Conn) endFrame(kind, flags byte) {
	switch kind {
	case frameData, frameHeaders:
		if flags&flagEndStream != 0 && c.openStreams.Add(-1) == 0 {
			c.ready <- true
		}
	case frameSettings:
		if flags&flagAck == 0 && !c.hasSettings {
			c.hasSettings = true
			c.ready <- true
		}
	case frameReset, frameGoAway: // Play reports the answers that are missing
		c.end()
	}
}

func (c *http2Conn) end() {
	c.ending.Do(func() { c.ready <- false })
}

func (c *http2Conn) Close() error {
	if c.closed.Swap(true) {
		return net.ErrClosed
	}
	c.end()
	c.client.player.answered.Add(c.answers.Load())
	c.client.player.connect(c.client)
	return nil
}

func (*http2Conn) LocalAddr() net.Addr              { return serverAddr }
func (*http2Conn) RemoteAddr() net.Addr             { return clientAddr }
func (*http2Conn) SetDeadline(time.Time) error      { return nil }
func (*http2Conn) SetReadDeadline(time.Time) error  { return nil }
func (*http2Conn) SetWriteDeadline(time.Time) error { return nil }
