package accesslog

import (
	"encoding/binary"
	"net"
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
	e.line = append(line, `" `...)

	tail := appendText(append(e.tail[:0], ` "`...), ctx.Referer(), maxReferer)
	tail = appendText(append(tail, `" "`...), ctx.UserAgent(), maxAgent)
	e.tail = append(tail, `" `...)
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
	e.line = append(line, '\n')
	return e.line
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
	end := len(dst) + limit
	plain := min(plainPrefix(text), limit)
	dst = append(dst, text[:plain]...)
	for _, c := range text[plain:] {
		switch {
		case len(dst) >= end:
			return append(dst, "..."...)
		case c < ' ' || c > '~' || c == '"' || c == '\\':
			dst = append(dst, '\\', 'x', hex[c>>4], hex[c&15])
		default:
			dst = append(dst, c)
		}
	}
	return dst
}

// plainPrefix returns a length within which text needs no escapes. It checks eight bytes at a time.
func plainPrefix(text []byte) int {
	const ones, highBits = 0x0101010101010101, 0x8080808080808080
	rest := text
	for len(rest) >= 8 {
		word := binary.LittleEndian.Uint64(rest)
		// Each term sets the high bit of a byte of one kind: a control, one above '~', a quote
		// and a backslash. No carry or borrow comes from a plain byte.
		found := (word - ' '*ones) | (word + ones) | word | ((word ^ '"'*ones) - ones) | ((word ^ '\\'*ones) - ones)
		if found&highBits != 0 {
			break
		}
		rest = rest[8:]
	}
	return len(text) - len(rest)
}
