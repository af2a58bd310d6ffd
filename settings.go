package tine

import (
	"cmp"
	"log"
	"math"
	"net"
	"time"

	"github.com/tinehttp/tine/internal/http1"
)

// The defaults of the Server fields of the same names.
const (
	DefaultMaxHeaderBytes        = http1.DefaultMaxHeadSize
	DefaultMaxRequestBodySize    = 4 << 20
	DefaultMaxStreamedBodySize   = 16 << 30
	DefaultMaxConcurrentHandlers = 1 << 16
	DefaultMaxBufferedBytes      = 512 << 20
	DefaultReadHeaderTimeout     = 10 * time.Second
	DefaultStallTimeout          = 30 * time.Second
	DefaultMinTransferRate       = 256
	DefaultIdleTimeout           = 120 * time.Second
)

// forever stands for no timeout, and is still safe to add to a time.
const forever = 50 * 365 * 24 * time.Hour

// settings are a Server's fields with the defaults applied.
type settings struct {
	handler        RequestHandler
	admit          func(*RequestCtx) Admission
	errorHandler   func(*RequestCtx, error)
	connState      func(net.Conn, ConnState)
	logger         Logger
	name           string
	streamBodies   bool
	cleartextHTTP2 bool

	maxHead     int
	maxBody     int64
	maxStreamed int64
	maxHandlers int64
	maxBuffered int64

	headTimeout time.Duration
	idleTimeout time.Duration
	pace        paceRule

	dialect Dialect
}

func (s *Server) settings() settings {
	made := settings{
		handler:        s.Handler,
		admit:          s.Admit,
		errorHandler:   s.ErrorHandler,
		connState:      s.ConnState,
		logger:         cmp.Or[Logger](s.Logger, log.Default()),
		name:           s.Name,
		streamBodies:   s.StreamRequestBody,
		cleartextHTTP2: s.CleartextHTTP2,

		maxHead:     limit(s.MaxHeaderBytes, DefaultMaxHeaderBytes, math.MaxInt),
		maxBody:     int64(limit(s.MaxRequestBodySize, DefaultMaxRequestBodySize, math.MaxInt)),
		maxStreamed: limit(s.MaxStreamedBodySize, DefaultMaxStreamedBodySize, math.MaxInt64),
		maxHandlers: int64(limit(s.MaxConcurrentHandlers, DefaultMaxConcurrentHandlers, math.MaxInt)),
		maxBuffered: limit(s.MaxBufferedBytes, DefaultMaxBufferedBytes, math.MaxInt64),

		headTimeout: limit(s.ReadHeaderTimeout, DefaultReadHeaderTimeout, forever),
		idleTimeout: limit(s.IdleTimeout, DefaultIdleTimeout, forever),
		pace: paceRule{
			stall:   limit(s.StallTimeout, DefaultStallTimeout, forever),
			minRate: max(cmp.Or(s.MinTransferRate, DefaultMinTransferRate), 0),
		},
	}
	if s.Dialect != nil {
		made.speak(s.Dialect)
	}
	return made
}

func limit[T int | int64 | time.Duration](value, standard, none T) T {
	if value < 0 {
		return none
	}
	return min(cmp.Or(value, standard), none)
}
