package accesslog

import (
	"encoding/binary"
	"net"
	"slices"
	"strconv"
	"time"

	"github.com/tinehttp/tine"
)

// How many bytes a field may take in the line. With the rest they stay below maxWrite.
const (
	maxWord    = 64
	maxTarget  = 2048
	maxReferer = 1024
	maxAgent   = 512
)

// epoch is the origin of an entry's times. The monotonic clock alone is quicker to read
// than both clocks.
var epoch = time.Now()

// An entry is the line of a request in progress.
type entry struct {
	log   *Log
	onEnd func(status int, bodyBytes int64) // end, bound once
	began time.Duration                     // since epoch

	line, tail []byte // what comes before the status, and after the size
	date       []byte
	dateExpiry time.Duration // when the second that date shows is over
}

func (e *entry) begin(ctx *tine.RequestCtx) {
	e.began = time.Since(epoch)
	if e.began >= e.dateExpiry || e.date == nil {
		e.setDate()
	}
	line := appendAddress(e.line[:0], ctx.RemoteAddr())
	line = append(line, e.date...)
	line = appendText(line, ctx.Method(), maxWord)
	line = appendText(append(line, ' '), ctx.RequestURI(), maxTarget)
	line = appendText(append(line, ' '), ctx.Request.Header.Protocol(), maxWord)
	line = append(line, `" `...)
	e.line = line

	tail := appendText(append(e.tail[:0], ` "`...), ctx.Referer(), maxReferer)
	tail = appendText(append(tail, `" "`...), ctx.UserAgent(), maxAgent)
	tail = append(tail, `" `...)
	e.tail = tail
}

func (e *entry) setDate() {
	now := time.Now()
	e.date = now.AppendFormat(e.date[:0], ` - - [02/Jan/2006:15:04:05 -0700] "`)
	e.dateExpiry = e.began + time.Second - time.Duration(now.Nanosecond())
}

// finish returns the line, which lasts until the next begin.
func (e *entry) finish(status int, bodyBytes int64) []byte {
	line := strconv.AppendInt(e.line, int64(status), 10)
	line = strconv.AppendInt(append(line, ' '), bodyBytes, 10)
	line = append(line, e.tail...)
	line = appendSeconds(line, time.Since(epoch)-e.began)
	line = append(line, '\n')
	e.line = line
	return line
}

// appendSeconds writes six decimals, in a fifth of the time of strconv.AppendFloat.
func appendSeconds(dst []byte, d time.Duration) []byte {
	dst = strconv.AppendInt(dst, int64(d/time.Second), 10)
	point := len(dst)
	dst = strconv.AppendInt(dst, 1e6+(d%time.Second).Microseconds(), 10) // the 1 keeps the leading zeros
	dst[point] = '.'
	return dst
}

func appendAddress(dst []byte, addr net.Addr) []byte {
	if tcp, ok := addr.(*net.TCPAddr); ok && len(tcp.IP) > 0 {
		if dst, err := tcp.IP.AppendText(dst); err == nil {
			return dst
		}
	}
	return append(dst, '-')
}

// appendText escapes text, and cuts it once limit bytes are written.
func appendText(dst, text []byte, limit int) []byte {
	const hex = "0123456789ABCDEF"
	if len(text) == 0 {
		return append(dst, '-')
	}
	if len(text) <= limit && isPlain(text) {
		return append(dst, text...)
	}
	end := len(dst) + limit
	for _, c := range text {
		switch {
		case len(dst) >= end:
			return append(dst, "..."...)
		case needsEscape(c):
			dst = append(dst, '\\', 'x', hex[c>>4], hex[c&15])
		default:
			dst = append(dst, c)
		}
	}
	return dst
}

func needsEscape(c byte) bool { return c < ' ' || c > '~' || c == '"' || c == '\\' }

// isPlain reports whether no byte of text needsEscape. It checks eight at a time.
func isPlain(text []byte) bool {
	if len(text) < 8 {
		return !slices.ContainsFunc(text, needsEscape)
	}
	found := markEscapes(binary.LittleEndian.Uint64(text[len(text)-8:]))
	for ; len(text) > 8; text = text[8:] {
		found |= markEscapes(binary.LittleEndian.Uint64(text))
	}
	return found&(0x80*eachByte) == 0
}

const eachByte = 0x0101010101010101

// markEscapes sets the high bit of some byte if, and only if, any byte of word needsEscape.
// No carry or borrow comes from a plain byte.
func markEscapes(word uint64) uint64 {
	controls := word - ' '*eachByte
	high := word | (word + eachByte)
	quotes := (word ^ '"'*eachByte) - eachByte
	backslashes := (word ^ '\\'*eachByte) - eachByte
	return controls | high | quotes | backslashes
}
