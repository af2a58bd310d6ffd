package tine

import (
	"bytes"
	"errors"
	"io"
	"net"
	"slices"
	"time"
)

// HijackHandler takes over a connection. It runs on a goroutine of its own, under
// none of the server's limits, and the connection is closed when it returns.
type HijackHandler func(conn net.Conn)

// Hijack has handler called with the connection once the response has been sent.
// Its first reads return what the client has sent beyond the request. It is not
// called if the response fails. ctx stays valid until it returns, but for the
// request's body.
func (ctx *RequestCtx) Hijack(handler HijackHandler) { ctx.hijack = handler }

// HijackSetNoResponse leaves it to the HijackHandler to respond, if given true.
func (ctx *RequestCtx) HijackSetNoResponse(noResponse bool) { ctx.hijackSilently = noResponse }

// Hijacked reports whether Hijack has been called.
func (ctx *RequestCtx) Hijacked() bool { return ctx.hijack != nil }

// hijack passes the connection and the ctx on to the HijackHandler.
func (s *session) hijack() {
	ctx := s.ctx
	s.escaped = true
	s.reclaimStream()
	ctx.life.unwatch()
	conn, err := s.detach()
	if err != nil {
		s.ending, s.cause = reset, err
		ctx.life.end()
		s.recycleCtx(true)
		return
	}
	s.leave(StateHijacked)
	ctx.Request.ResetBody()
	ctx.session, ctx.conn, s.ctx = nil, conn, nil
	go ctx.serveHijacked()
}

func (s *session) detach() (conn net.Conn, err error) {
	if err := s.out.lockAndFlush(); err != nil {
		return nil, err
	}
	early := slices.Concat(s.body.pending, s.in.unread())
	var rest io.Reader
	if s.portable != nil {
		conn, rest = s.conn, &s.portable.ahead
		if s.portable.ahead.idle() {
			rest = nil
		}
	} else if conn, err = s.loop.Detach(); err != nil {
		s.service.complain("tine: cannot hijack a connection: %v", err)
		return nil, err
	} else if s.carrier != nil {
		s.carrier.Conn, conn = conn, s.conn
	}
	_ = conn.SetDeadline(time.Time{}) // a closed connection fails the handler's reads too
	switch {
	case rest != nil:
		return &hijackedConn{conn, bytes.NewReader(early), rest}, nil
	case len(early) > 0:
		return &hijackedConn{conn, bytes.NewReader(early), conn}, nil
	}
	return conn, nil
}

func (ctx *RequestCtx) serveHijacked() {
	defer func() {
		if value := recover(); value != nil {
			_ = ctx.connection.logPanic(value) // the connection has ended
		}
	}()
	defer ctx.retire()
	defer ctx.life.end()
	defer ctx.conn.Close()
	ctx.hijack(ctx.conn)
}

// A hijackedConn gives back the input that the server had already read.
type hijackedConn struct {
	net.Conn
	early *bytes.Reader
	rest  io.Reader
}

func (c *hijackedConn) Read(p []byte) (int, error) {
	if c.early.Len() > 0 {
		return c.early.Read(p)
	}
	return c.rest.Read(p)
}

// NetConn returns the connection beneath, whose reads would miss that input.
func (c *hijackedConn) NetConn() net.Conn { return c.Conn }

// CloseWrite lets a tunnel pass a half-close on.
func (c *hijackedConn) CloseWrite() error {
	if half, ok := c.Conn.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return errors.ErrUnsupported
}
