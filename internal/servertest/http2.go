package servertest

import (
	"bytes"
	"crypto/tls"
	"errors"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"
)

const maxFrameSize = 16 << 10

// An H2Client writes HTTP/2 frames as it is told, and records those that it reads. It
// acknowledges nothing and opens no window by itself. Its methods end the test if they
// fail, unless they return an error.
type H2Client struct {
	*http2.Framer
	Conn        io.ReadWriteCloser
	LastID      uint32 // of the newest stream
	Streams     map[uint32]*H2Stream
	GoAways     []GoAway
	Pings       [][8]byte // and their acknowledgements
	EmptyBlocks int       // counts HEADERS frames without a field

	t       *testing.T
	encoder *hpack.Encoder
	block   bytes.Buffer
}

// A GoAway is what a GOAWAY frame said.
type GoAway struct {
	LastID uint32
	Code   http2.ErrCode
}

// An H2Stream is what has arrived on a stream so far.
type H2Stream struct {
	Status string // of every head, joined: "103200"
	Body   string
	Fields []hpack.HeaderField // of every head and the trailer
	Ended  bool
	Reset  *http2.ErrCode // nil until RST_STREAM arrives
}

// DialHTTP2 returns a client on a new connection, which has sent the preface and settings.
func (s *Server) DialHTTP2(settings ...http2.Setting) *H2Client {
	s.t.Helper()
	conn := s.Connect()
	_ = conn.SetDeadline(time.Now().Add(Timeout))
	if s.driver.IsTLS() {
		config := Cert().Client.Clone()
		config.NextProtos = []string{"h2"}
		conn = tls.Client(conn, config)
	}
	return StartH2Client(s.t, conn, settings...)
}

// StartH2Client returns a client on conn, which has sent the preface and settings.
func StartH2Client(t *testing.T, conn io.ReadWriteCloser, settings ...http2.Setting) *H2Client {
	t.Helper()
	c := NewH2Client(t, conn)
	Must(io.WriteString(conn, http2.ClientPreface))
	c.Check(c.WriteSettings(settings...))
	return c
}

// NewH2Client returns a client on conn that has sent nothing.
func NewH2Client(t *testing.T, conn io.ReadWriteCloser) *H2Client {
	c := &H2Client{Framer: http2.NewFramer(conn, conn), Conn: conn, Streams: map[uint32]*H2Stream{}, t: t}
	c.AllowIllegalWrites = true
	c.ReadMetaHeaders = hpack.NewDecoder(4096, nil)
	c.encoder = hpack.NewEncoder(&c.block)
	return c
}

// StreamWindow returns the setting for the first window of each stream.
func StreamWindow(size uint32) http2.Setting {
	return http2.Setting{ID: http2.SettingInitialWindowSize, Val: size}
}

// H2Request returns the pseudo-header fields of a request, and then fields. Here and in
// H2Client's methods, a list of fields has names and values in turn.
func H2Request(method, path string, fields ...string) []string {
	return append([]string{":method", method, ":scheme", "https", ":authority", "test", ":path", path}, fields...)
}

// Check ends the test if err is not nil.
func (c *H2Client) Check(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatal(err)
	}
}

// Encode returns fields as a header block, which is valid until the next one is encoded.
func (c *H2Client) Encode(fields []string) []byte {
	c.block.Reset()
	for i := 0; i < len(fields); i += 2 {
		_ = c.encoder.WriteField(hpack.HeaderField{Name: fields[i], Value: fields[i+1]}) // into memory
	}
	return c.block.Bytes()
}

// NextID advances LastID, and returns it.
func (c *H2Client) NextID() uint32 {
	c.LastID = (c.LastID + 1) | 1
	return c.LastID
}

// WriteFields writes a HEADERS frame, and as many CONTINUATION frames as fields need.
func (c *H2Client) WriteFields(id uint32, endStream bool, fields []string) error {
	c.Encode(fields)
	fragment := c.block.Next(maxFrameSize)
	err := c.WriteHeaders(http2.HeadersFrameParam{StreamID: id, BlockFragment: fragment, EndStream: endStream, EndHeaders: c.block.Len() == 0})
	for err == nil && c.block.Len() > 0 {
		fragment = c.block.Next(maxFrameSize)
		err = c.WriteContinuation(id, c.block.Len() == 0, fragment)
	}
	return err
}

// Open begins a stream with fields, and returns its ID.
func (c *H2Client) Open(endStream bool, fields []string) uint32 {
	c.t.Helper()
	c.Check(c.WriteFields(c.NextID(), endStream, fields))
	return c.LastID
}

// Get sends a GET request, and returns its stream's ID.
func (c *H2Client) Get(path string) uint32 {
	c.t.Helper()
	return c.Open(true, H2Request(http.MethodGet, path))
}

// Stream returns the record of a stream, which later reads update.
func (c *H2Client) Stream(id uint32) *H2Stream {
	if c.Streams[id] == nil {
		c.Streams[id] = new(H2Stream)
	}
	return c.Streams[id]
}

// ReadNext reads and records one frame.
func (c *H2Client) ReadNext() error {
	frame, err := c.ReadFrame()
	switch f := frame.(type) {
	case *http2.MetaHeadersFrame:
		if len(f.Fields) == 0 {
			c.EmptyBlocks++
		}
		stream := c.Stream(f.StreamID)
		stream.Status += f.PseudoValue("status")
		stream.Fields = append(stream.Fields, f.RegularFields()...)
		stream.Ended = f.StreamEnded()
	case *http2.DataFrame:
		stream := c.Stream(f.StreamID)
		stream.Body += string(f.Data())
		stream.Ended = f.StreamEnded()
	case *http2.RSTStreamFrame:
		c.Stream(f.StreamID).Reset = new(f.ErrCode)
	case *http2.GoAwayFrame:
		c.GoAways = append(c.GoAways, GoAway{f.LastStreamID, f.ErrCode})
	case *http2.PingFrame:
		c.Pings = append(c.Pings, f.Data)
	}
	return err
}

// ReadUntil reads frames until done reports true.
func (c *H2Client) ReadUntil(done func() bool) {
	c.t.Helper()
	for !done() {
		if err := c.ReadNext(); err != nil {
			c.t.Fatalf("read a frame: %v, after GOAWAY %v", err, c.GoAways)
		}
	}
}

// Sync returns once the server has read all that was written.
func (c *H2Client) Sync() {
	c.t.Helper()
	c.Check(c.WritePing(false, [8]byte{}))
	before := len(c.Pings)
	c.ReadUntil(func() bool { return slices.Contains(c.Pings[before:], [8]byte{}) })
}

// Receive reads until a stream has ended or been reset.
func (c *H2Client) Receive(id uint32) *H2Stream {
	c.t.Helper()
	stream := c.Stream(id)
	c.ReadUntil(func() bool { return stream.Ended || stream.Reset != nil })
	return stream
}

// Expect wants a stream to end with this status, and a body that contains text.
func (c *H2Client) Expect(id uint32, status int, text string) *H2Stream {
	c.t.Helper()
	stream := c.Receive(id)
	if !stream.Ended || stream.Status != strconv.Itoa(status) || !strings.Contains(stream.Body, text) {
		c.t.Fatalf("stream %d: got %s %.200q (ended: %v), want %d with %.200q", id, stream.Status, stream.Body, stream.Ended, status, text)
	}
	return stream
}

// ExpectReset wants a stream to be reset with code before it ends.
func (c *H2Client) ExpectReset(id uint32, code http2.ErrCode) {
	c.t.Helper()
	if stream := c.Receive(id); stream.Ended || *stream.Reset != code {
		c.t.Fatalf("stream %d: got %+v, want %v", id, stream, code)
	}
}

// ExpectGoAway wants a last GOAWAY with code, and then the end of the input. It closes Conn.
func (c *H2Client) ExpectGoAway(code http2.ErrCode) {
	c.t.Helper()
	err := c.ReadNext()
	for err == nil {
		err = c.ReadNext()
	}
	if !errors.Is(err, io.EOF) || len(c.GoAways) == 0 || c.GoAways[len(c.GoAways)-1].Code != code {
		c.t.Fatalf("got GOAWAY %v and then %v, want %v and the end", c.GoAways, err, code)
	}
	c.Conn.Close()
}
