package tine

import (
	"fmt"
	"log"
	"net"
	"strconv"
	"strings"
	"sync/atomic"
	"time"
	"unicode"

	"github.com/tinehttp/tine/internal/msgops"
	"github.com/tinehttp/tine/internal/poison"
)

// RequestCtx is one request and the response to it. The server reuses it, so
// neither it nor a []byte that it returns may be kept after the handler has
// returned. It is for one goroutine at a time, except where a method says otherwise.
//
// The zero value has no connection, and serves to call a handler in a test.
type RequestCtx struct {
	Request  Request
	Response Response

	session    *session    // nil without a server
	connection *connection // likewise
	conn       net.Conn
	logger     Logger
	remoteAddr net.Addr // in place of the connection's
	requestNum uint64
	began      instant
	time       time.Time // made from began on first use

	life            lifetime
	connLent        bool
	flushed         bool
	aborted         bool
	hijackAwaited   bool
	hijackSilently  bool
	hijack          HijackHandler
	flushHook       FlushHook
	timeoutFields   *Response // see PrepareTimeout
	timeoutResponse atomic.Pointer[Response]
}

// reset empties ctx, and closes its streams and user values. The values stay for the
// contexts that show them, so a ctx that has any cannot serve another request.
func (ctx *RequestCtx) reset() {
	ctx.Response.Reset()
	msgops.ResetKeepingUserValues(&ctx.Request)
	ctx.flushHook, ctx.timeoutFields, ctx.aborted, ctx.hijackAwaited = nil, nil, false, false
	ctx.remoteAddr, ctx.connLent, ctx.flushed, ctx.hijack, ctx.hijackSilently = nil, false, false, nil, false
}

// retire is reset for a ctx that goroutines may go on using as a context.
func (ctx *RequestCtx) retire() {
	ctx.session = nil
	if poison.Enabled {
		defer msgops.Poison(&ctx.Request, &ctx.Response)
	}
	defer msgops.ReleaseResources(&ctx.Request)
	ctx.Response.Reset()
}

// Init readies ctx for a handler without a server, with a copy of req. A nil
// remoteAddr or logger stands for the default. An earlier result of Context is
// cancelled, and loses its values.
func (ctx *RequestCtx) Init(req *Request, remoteAddr net.Addr, logger Logger) {
	ctx.Init2(nil, logger, false)
	ctx.life.renew()
	ctx.remoteAddr = remoteAddr
	req.CopyTo(&ctx.Request)
}

// Init2 readies ctx for a handler without a server. conn, which may be nil, gives
// the addresses and the TLS state. The last argument has no effect.
func (ctx *RequestCtx) Init2(conn net.Conn, logger Logger, _ bool) {
	ctx.session, ctx.connection, ctx.conn, ctx.logger, ctx.remoteAddr = nil, nil, conn, logger, nil
	ctx.requestNum, ctx.time = 0, time.Now()
}

// Time returns when the request had been read, just before the handler was called.
// Without a server it is the time of Init, or else of the first call.
func (ctx *RequestCtx) Time() time.Time {
	switch {
	case !ctx.time.IsZero():
	case ctx.connection != nil:
		ctx.time = ctx.connection.service.clock.wall(ctx.began)
	case !ctx.hasQuirks():
		ctx.time = time.Now()
	}
	return ctx.time
}

// ID returns ConnID in the high 32 bits and ConnRequestNum in the low ones.
func (ctx *RequestCtx) ID() uint64 { return requestID(ctx.ConnID(), ctx.requestNum) }

func requestID(connID, requestNum uint64) uint64 { return connID<<32 | requestNum&(1<<32-1) }

// String describes the request on one line, for a log.
func (ctx *RequestCtx) String() string {
	return printable(fmt.Sprintf("#%016X - %v<->%v - %s %s", ctx.ID(), ctx.LocalAddr(), ctx.RemoteAddr(), ctx.Method(), ctx.URI().FullURI()))
}

// Logger returns a logger that names this request in each message, and escapes
// line breaks so that a client's text cannot forge an entry. It lives as long as ctx.
func (ctx *RequestCtx) Logger() Logger { return (*requestLogger)(ctx) }

type requestLogger RequestCtx

func (l *requestLogger) Printf(format string, args ...any) {
	ctx, logger := (*RequestCtx)(l), l.logger
	if logger == nil {
		logger = log.Default()
	}
	text := strings.TrimSuffix(fmt.Sprintf(format, args...), "\n")
	logger.Printf("%.3f %s - %s", time.Since(ctx.Time()).Seconds(), ctx, printable(text))
}

func printable(text string) string {
	if !strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) }) {
		return text
	}
	quoted := strconv.Quote(text)
	return quoted[1 : len(quoted)-1]
}
