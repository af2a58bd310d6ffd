package tine

import (
	"bytes"
	"context"
	"io"
	"net"
	"slices"
	"time"
)

// awaitHijacked returns after the last handler of HijackAwaited, or on abort. No
// request is in progress any more, unless the service has been aborted.
func (svc *service) awaitHijacked() {
	if svc.aborted.Err() != nil {
		return
	}
	waiting, stop := context.WithCancel(svc.aborted)
	go func() {
		defer stop()
		svc.awaited.Wait()
	}()
	<-waiting.Done()
}

// hijack passes the connection and the ctx on to the HijackHandler.
func (s *session) hijack() {
	ctx := s.ctx
	if s.left { // through HijackNow
		ctx.life.end()
		s.recycleCtx(true)
		return
	}
	svc := s.service
	if ctx.hijackAwaited { // a drain must not end between the connection and its handler
		svc.awaited.Add(1)
		defer svc.awaited.Done()
	}
	conn, err := s.letGo()
	if err != nil {
		s.ending, s.cause = reset, err
		ctx.life.end()
		s.recycleCtx(true)
		return
	}
	ctx.Request.ResetBody()
	ctx.session, ctx.conn, s.ctx = nil, conn, nil
	if !ctx.hijackAwaited {
		go ctx.serveHijacked()
		return
	}
	socket := bare(conn) // the farewell of TLS could block
	svc.awaited.Go(func() {
		defer context.AfterFunc(svc.aborted, func() { socket.Close() })()
		ctx.serveHijacked()
	})
}

// letGo ends the server's part in the connection, and returns it.
func (s *session) letGo() (net.Conn, error) {
	s.escaped = true
	s.reclaimStream()
	s.ctx.life.unwatch()
	conn, err := s.detach()
	if err == nil {
		s.leave(StateHijacked)
		s.interruptWhenOverdue(conn)
		if wrap := s.service.dialect.WrapHijacked; wrap != nil {
			conn = wrap(s.conn, conn)
		}
	}
	return conn, err
}

// interruptWhenOverdue gets the attention of a hijacker whose worker is about to exit:
// it cancels the context and fails the reads. A farewell can still be written.
func (s *session) interruptWhenOverdue(conn net.Conn) {
	if worker := s.service.worker; worker != nil {
		s.ctx.cancelOn(worker.Cancelled, context.Canceled, func() {
			_ = conn.SetReadDeadline(time.Now()) // fails only when closed
		})
	}
}

func (s *session) detach() (conn net.Conn, err error) {
	if err := s.out.lockAndFlush(); err != nil {
		return nil, err
	}
	s.closeNormally()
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
	keep := false
	defer func() {
		if !keep {
			ctx.conn.Close()
		}
	}()
	ctx.hijack(ctx.conn)
	keep = ctx.dialect().KeepHijacked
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
func (c *hijackedConn) CloseWrite() error { return closeWrite(c.Conn) }
