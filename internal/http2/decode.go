package http2

import (
	"strings"
	"time"

	"golang.org/x/net/http2/hpack"

	"github.com/tinehttp/tine/internal/fields"
	"github.com/tinehttp/tine/internal/http1"
)

// maxKeptText is the largest buffer for a head that stays with a connection or a spare stream.
const maxKeptText = 8 << 10

// A fieldBlock turns the fields of a HEADERS frame and its continuations into HTTP/1.1 text.
// It checks what RFC 9113 8.2 and 8.3 ask, and that no field can pass for several. The
// rest is for the parser, which also notices text that was cut off for being over the limit.
type fieldBlock struct {
	decoder *hpack.Decoder
	limit   int
	local   bool          // see Limits
	began   time.Duration // when the wait for the rest began; zero if there is none
	text    []byte
	cookies []byte

	// gathered is a block that comes in several frames. The decoder could take them one by
	// one, but would keep a field that spans two in a buffer that never shrinks.
	gathered []byte

	blockState
}

type blockState struct {
	id                  uint32
	isHead, endsStream  bool
	malformed, tooLarge bool
	started             bool // the request line has been written
	encoded             int
	length              int64 // the Content-Length, or -1
	pseudo              [len(pseudoNames)]string
	seen                [len(pseudoNames)]bool
}

const (
	method = iota
	scheme
	authority
	path
)

var pseudoNames = [...]string{method: ":method", scheme: ":scheme", authority: ":authority", path: ":path"}

func (b *fieldBlock) init(limit int) {
	b.decoder, b.limit = hpack.NewDecoder(tableSize, b.add), limit
}

func (b *fieldBlock) begin(id uint32, isHead, endsStream bool) {
	b.blockState = blockState{id: id, isHead: isHead, endsStream: endsStream, started: !isHead, length: -1}
	b.text, b.cookies = b.text[:0], b.cookies[:0]
	b.decoder.SetEmitEnabled(true)
}

// decode reports whether block is valid HPACK.
func (b *fieldBlock) decode(block []byte) bool {
	_, err := b.decoder.Write(block)
	return err == nil && b.decoder.Close() == nil
}

// forgetInput replaces the decoder's reference to its last input, by a block that is
// one field of the static table.
func (b *fieldBlock) forgetInput() {
	b.decoder.SetEmitEnabled(false)
	b.decode(staticField)
}

var staticField = []byte{0x82}

func (b *fieldBlock) add(f hpack.HeaderField) {
	switch {
	case !isOneLine(f.Value):
		b.malformed = true
	case f.IsPseudo():
		b.addPseudo(f.Name, f.Value)
	default:
		b.start()
		b.addField(f.Name, f.Value)
	}
	if b.tooLarge = len(b.text)+len(b.cookies) > b.limit; b.tooLarge || b.malformed {
		b.decoder.SetEmitEnabled(false)
	}
}

func (b *fieldBlock) addPseudo(name, value string) {
	for i := range pseudoNames {
		if name == pseudoNames[i] && !b.seen[i] && !b.started {
			b.pseudo[i], b.seen[i] = value, true
			return
		}
	}
	b.malformed = true
}

// start writes the request line and Host, once.
func (b *fieldBlock) start() {
	if b.started {
		return
	}
	b.started = true
	target := b.pseudo[path]
	valid := b.pseudo[scheme] != "" && (strings.HasPrefix(target, "/") || target == "*")
	if b.pseudo[method] == "CONNECT" {
		target = b.pseudo[authority]
		valid = target != "" && !b.seen[scheme] && !b.seen[path]
	}
	b.malformed = b.malformed || !valid || !fields.IsToken(b.pseudo[method])
	b.text = append(append(append(append(b.text, b.pseudo[method]...), ' '), target...), " HTTP/1.1\r\n"...)
	if b.seen[authority] {
		b.appendLine("host", b.host())
	}
}

// host returns the authority. Over a Unix socket some gRPC clients give the socket's name
// for it, which is no host.
func (b *fieldBlock) host() string {
	if b.local && strings.ContainsAny(b.pseudo[authority], "/@") {
		return "localhost"
	}
	return b.pseudo[authority]
}

func (b *fieldBlock) addField(name, value string) {
	switch {
	case !fields.IsToken(name), hasUpperCase(name), isConnectionSpecific(name), name == "te" && !strings.EqualFold(value, "trailers"):
		b.malformed = true
	case name == "host" && b.seen[authority]:
		b.malformed = b.malformed || !strings.EqualFold(value, b.pseudo[authority])
	case name == "cookie" && b.isHead:
		if len(b.cookies) > 0 {
			b.cookies = append(b.cookies, "; "...)
		}
		b.cookies = append(b.cookies, value...)
	case name == "content-length":
		if length, ok := fields.ParseLength([]byte(strings.Trim(value, " \t"))); ok {
			b.length = length
		}
		fallthrough
	default:
		b.appendLine(name, value)
	}
}

// appendLine does not clean the value: what HTTP/1.1 refuses has to reach the parser.
func (b *fieldBlock) appendLine(name, value string) {
	b.text = append(append(append(append(b.text, name...), ": "...), value...), http1.CRLF...)
}

func (b *fieldBlock) finish() {
	b.start()
	if len(b.cookies) > 0 {
		b.text = append(append(append(b.text, "cookie: "...), b.cookies...), http1.CRLF...)
	}
	b.text, b.began = append(b.text, http1.CRLF...), 0
}

func (b *fieldBlock) release() {
	b.pseudo = [len(pseudoNames)]string{}
	b.text, b.cookies = keepIfSmall(b.text), keepIfSmall(b.cookies)
}

func keepIfSmall(text []byte) []byte {
	if cap(text) > maxKeptText {
		return nil
	}
	return text[:0]
}

func isOneLine(value string) bool {
	return strings.IndexByte(value, '\n') < 0 && strings.IndexByte(value, '\r') < 0 && strings.IndexByte(value, 0) < 0
}

func hasUpperCase(name string) bool {
	for i := range len(name) {
		if name[i]-'A' <= 'Z'-'A' {
			return true
		}
	}
	return false
}

// isConnectionSpecific reports whether a name in lower case is one of RFC 9113 8.2.2.
func isConnectionSpecific(name string) bool {
	switch name {
	case "connection", "keep-alive", "proxy-connection", "transfer-encoding", "upgrade":
		return true
	}
	return false
}
