package tine_test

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

	"github.com/tinehttp/tine"
	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"
)

func serveHTTP2(t *testing.T, d driver, server *tine.Server) *site {
	t.Helper()
	server.CleartextHTTP2 = true
	return serve(t, d, server)
}

// serveOverloaded is serve for a test that expects the lines which overload is logged with.
func serveOverloaded(t *testing.T, d driver, server *tine.Server) *site {
	t.Helper()
	s := serveHTTP2(t, d, server)
	t.Cleanup(func() {
		_ = s.shutdown() // the site's cleanup repeats it
		for _, line := range s.log.take() {
			if !strings.HasPrefix(line, "tine: refusing requests") {
				t.Errorf("logged %q", line)
			}
		}
	})
	return s
}

// http2Client is net/http's, and speaks nothing else.
func (s *site) http2Client() *http.Client {
	client := s.httpClient()
	protocols := new(http.Protocols)
	protocols.SetHTTP2(true)
	protocols.SetUnencryptedHTTP2(true)
	client.Transport.(*http.Transport).Protocols = protocols
	return client
}

// A peer writes frames as it is told, valid or not.
type peer struct {
	*http2.Framer
	conn    io.ReadWriteCloser
	t       *testing.T
	encoder *hpack.Encoder
	block   bytes.Buffer
	lastID  uint32
	answers map[uint32]*answer
	goAways []goAway
	pings   [][8]byte

	emptyBlocks int // of fields
}

type goAway struct {
	last uint32
	code http2.ErrCode
}

// An answer is what has arrived on a stream.
type answer struct {
	status, body string
	fields       []hpack.HeaderField
	ended        bool
	reset        *http2.ErrCode
}

func (s *site) dialHTTP2(settings ...http2.Setting) *peer {
	s.t.Helper()
	raw := s.connect()
	_ = raw.SetDeadline(time.Now().Add(patience))
	conn := raw
	if s.driver.secure() {
		config := testIdentity().client.Clone()
		config.NextProtos = []string{"h2"}
		conn = tls.Client(raw, config)
	}
	return newPeer(s.t, conn, settings...)
}

func newPeer(t *testing.T, conn io.ReadWriteCloser, settings ...http2.Setting) *peer {
	t.Helper()
	p := &peer{Framer: http2.NewFramer(conn, conn), conn: conn, t: t, answers: map[uint32]*answer{}}
	p.AllowIllegalWrites, p.ReadMetaHeaders, p.encoder = true, hpack.NewDecoder(4096, nil), hpack.NewEncoder(&p.block)
	must(io.WriteString(conn, http2.ClientPreface))
	p.check(p.WriteSettings(settings...))
	return p
}

func streamWindow(size uint32) http2.Setting {
	return http2.Setting{ID: http2.SettingInitialWindowSize, Val: size}
}

func (p *peer) check(err error) {
	p.t.Helper()
	if err != nil {
		p.t.Fatal(err)
	}
}

// fields are names and values in turn.
func request(method, path string, fields ...string) []string {
	return append([]string{":method", method, ":scheme", "https", ":authority", "test", ":path", path}, fields...)
}

func (p *peer) encode(fields []string) []byte {
	p.block.Reset()
	for i := 0; i < len(fields); i += 2 {
		_ = p.encoder.WriteField(hpack.HeaderField{Name: fields[i], Value: fields[i+1]})
	}
	return p.block.Bytes()
}

func (p *peer) nextID() uint32 {
	p.lastID = (p.lastID + 1) | 1
	return p.lastID
}

func (p *peer) writeFields(id uint32, last bool, fields []string) error {
	p.encode(fields)
	fragment := p.block.Next(16 << 10)
	err := p.WriteHeaders(http2.HeadersFrameParam{StreamID: id, BlockFragment: fragment, EndStream: last, EndHeaders: p.block.Len() == 0})
	for err == nil && p.block.Len() > 0 {
		fragment = p.block.Next(16 << 10)
		err = p.WriteContinuation(id, p.block.Len() == 0, fragment)
	}
	return err
}

func (p *peer) open(last bool, fields []string) uint32 {
	p.t.Helper()
	p.check(p.writeFields(p.nextID(), last, fields))
	return p.lastID
}

func (p *peer) get(path string) uint32 {
	p.t.Helper()
	return p.open(true, request("GET", path))
}

func (p *peer) of(id uint32) *answer {
	if p.answers[id] == nil {
		p.answers[id] = new(answer)
	}
	return p.answers[id]
}

// step reads and records one frame. It answers nothing.
func (p *peer) step() error {
	f, err := p.ReadFrame()
	switch f := f.(type) {
	case *http2.MetaHeadersFrame:
		a := p.of(f.StreamID)
		if len(f.Fields) == 0 {
			p.emptyBlocks++
		}
		a.status += f.PseudoValue("status")
		a.fields, a.ended = append(a.fields, f.RegularFields()...), f.StreamEnded()
	case *http2.DataFrame:
		a := p.of(f.StreamID)
		a.body, a.ended = a.body+string(f.Data()), f.StreamEnded()
	case *http2.RSTStreamFrame:
		p.of(f.StreamID).reset = new(f.ErrCode)
	case *http2.GoAwayFrame:
		p.goAways = append(p.goAways, goAway{f.LastStreamID, f.ErrCode})
	case *http2.PingFrame:
		p.pings = append(p.pings, f.Data)
	}
	return err
}

func (p *peer) until(holds func() bool) {
	p.t.Helper()
	for !holds() {
		if err := p.step(); err != nil {
			p.t.Fatalf("read a frame: %v, after GOAWAY %v", err, p.goAways)
		}
	}
}

// sync returns once the server has taken all that was written.
func (p *peer) sync() {
	p.t.Helper()
	p.check(p.WritePing(false, [8]byte{}))
	before := len(p.pings)
	p.until(func() bool { return slices.Contains(p.pings[before:], [8]byte{}) })
}

func (p *peer) outcome(id uint32) *answer {
	p.t.Helper()
	a := p.of(id)
	p.until(func() bool { return a.ended || a.reset != nil })
	return a
}

func (p *peer) expect(id uint32, status int, body string) *answer {
	p.t.Helper()
	a := p.outcome(id)
	if !a.ended || a.status != strconv.Itoa(status) || !strings.Contains(a.body, body) {
		p.t.Fatalf("stream %d: got %s %.200q (ended: %v), want %d with %.200q", id, a.status, a.body, a.ended, status, body)
	}
	return a
}

func (p *peer) expectReset(id uint32, code http2.ErrCode) {
	p.t.Helper()
	if a := p.outcome(id); a.ended || *a.reset != code {
		p.t.Fatalf("stream %d: got %+v, want %v", id, a, code)
	}
}

// expectEnd wants a last GOAWAY with code, and then the connection closed.
func (p *peer) expectEnd(code http2.ErrCode) {
	p.t.Helper()
	err := p.step()
	for err == nil {
		err = p.step()
	}
	if !errors.Is(err, io.EOF) || len(p.goAways) == 0 || p.goAways[len(p.goAways)-1].code != code {
		p.t.Fatalf("got GOAWAY %v and then %v, want %v and the end", p.goAways, err, code)
	}
	p.conn.Close()
}
