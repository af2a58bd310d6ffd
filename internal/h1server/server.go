// Package h1server serves HTTP/1.0 and HTTP/1.1 on a transport connection. It is written as
// blocking code: on the event loop, a wait for the rest of a request or for room to write
// hands the loop over, exactly as a handler that blocks does.
package h1server

import (
	"errors"
	"io"
	"os"
	"time"

	"github.com/tinehttp/tine/internal/limit"
	"github.com/tinehttp/tine/internal/stream"
	"github.com/tinehttp/tine/internal/transport"
)

// Server is the transport.Protocol of all HTTP/1 connections of a group. Its fields do not
// change once it serves, and only the flags may be zero.
type Server struct {
	// NewExchange returns an exchange for this server. It may reuse old, which can be nil.
	NewExchange func(old stream.Exchange) stream.Exchange

	// Upgrade is asked when the first input of a connection is refused for fault. If that
	// is the start of another protocol, it switches c and reports true. It keeps no input.
	Upgrade func(c *transport.Conn, input []byte, fault error) bool

	Clock  *limit.Clock
	Budget *limit.Budget

	MaxHeadSize int
	MaxFields   int
	HeadTimeout time.Duration
	IdleTimeout time.Duration

	// ChunksWin is as in http1.Machine.
	ChunksWin bool
	// RefuseSilence sends a 408 to a plain connection whose first request has not begun in time.
	RefuseSilence bool
	// PlainConnect keeps the connection after a CONNECT that opens no tunnel.
	PlainConnect bool
}

// OnReadable implements transport.Protocol. It answers every request that has begun.
func (srv *Server) OnReadable(c *transport.Conn, scratch *any) (keep bool) {
	s, _ := (*scratch).(*session)
	if s == nil || s.server != srv {
		s = srv.newSession(s)
		*scratch = s
	}
	if s.conn != c {
		s.bind(c)
	}
	n, err := c.Poll(s.in.all())
	switch {
	case n > 0:
		s.in.fill(n)
	case err == nil:
		return true
	case srv.refusesSilence(c, err):
		err = stream.ErrHeadTimeout
	default:
		s.closeIdle(err)
		return false
	}
	keep = s.serveInput(err)
	if s.abandoned {
		*scratch = nil
	}
	return keep
}

func (srv *Server) refusesSilence(c *transport.Conn, err error) bool {
	return srv.RefuseSilence && errors.Is(err, os.ErrDeadlineExceeded) && c.Requests == 0 && !c.Secure && !c.Group().Draining()
}

// closeIdle ends a connection whose read between two requests has failed.
func (s *session) closeIdle(err error) {
	if errors.Is(err, io.EOF) || errors.Is(err, os.ErrDeadlineExceeded) || s.conn.Group().Draining() {
		err = nil
	}
	s.conn.Close(err)
	s.unbind()
}
