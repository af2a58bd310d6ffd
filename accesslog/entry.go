package accesslog

import (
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

// An entry is the line of a request in progress.
type entry struct {
	log   *Log
	onEnd func(status int, bodyBytes int64) // end, bound once
	began time.Time

	line, tail []byte // what comes before the status, and after the size
	stamp      []byte
	stampedAt  int64 // the second that stamp shows
}

func (e *entry) begin(ctx *tine.RequestCtx) {
	e.began = time.Now()
	if second := e.began.Unix(); second != e.stampedAt {
		e.stamp = e.began.AppendFormat(e.stamp[:0], ` - - [02/Jan/2006:15:04:05 -0700] "`)
		e.stampedAt = second
	}
	line := append(appendAddress(e.line[:0], ctx.RemoteAddr()), e.stamp...)
	line = append(appendText(line, ctx.Method(), maxWord), ' ')
	line = append(appendText(line, ctx.RequestURI(), maxTarget), ' ')
	e.line = append(appendText(line, ctx.Request.Header.Protocol(), maxWord), `" `...)

	e.tail = appendText(append(e.tail[:0], ` "`...), ctx.Referer(), maxReferer)
	e.tail = appendText(append(e.tail, `" "`...), ctx.UserAgent(), maxAgent)
	e.tail = append(e.tail, `" `...)
}

// finish returns the line, which lasts until the next begin.
func (e *entry) finish(status int, bodyBytes int64) []byte {
	line := append(strconv.AppendInt(e.line, int64(status), 10), ' ')
	line = append(strconv.AppendInt(line, bodyBytes, 10), e.tail...)
	e.line = append(strconv.AppendFloat(line, time.Since(e.began).Seconds(), 'f', 6, 64), '\n')
	return e.line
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
	for _, c := range text {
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
