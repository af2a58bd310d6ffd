package main

import (
	"bytes"
	"errors"
	"io"
	"net"

	"github.com/tinehttp/tine"
	"github.com/tinehttp/tine/message"
)

// setUpgrade asks for WebSocket, or accepts it. No other protocol passes: h2c would
// carry requests that this proxy has not seen.
func setUpgrade(h header) {
	h.Set("Connection", "Upgrade")
	h.Set("Upgrade", "websocket")
}

// tunnel joins the client to the upstream after a 101, until either closes or the
// worker exits. The response owns the upstream's connection, and closes it at the end.
func tunnel(ctx *tine.RequestCtx) {
	h := &ctx.Response.Header
	upstream, ok := ctx.Response.BodyStream().(net.Conn)
	if !ok || !lists(h, "Upgrade", "websocket") {
		fail(ctx, errors.New("the upstream switched protocols unasked"))
		return
	}
	dropHopByHop(h)
	setUpgrade(h)
	ctx.Hijack(func(conn net.Conn) {
		go func() {
			defer upstream.Close()
			_, _ = io.Copy(upstream, conn) // each end sees a failure as a close
		}()
		_, _ = io.Copy(conn, upstream)
	})
}

// endEventsOnDrain keeps an event stream from holding up a reload. Its client reconnects,
// which that of a POST or of any other response would not.
func endEventsOnDrain(ctx *tine.RequestCtx) {
	resp := &ctx.Response
	isEvents := bytes.HasPrefix(bytes.ToLower(resp.Header.ContentType()), []byte("text/event-stream"))
	if !isEvents || !ctx.IsGet() || resp.Header.ContentLength() >= 0 {
		return
	}
	s := eventStream{message.TakeBodyStream(resp).(io.ReadCloser), ctx.Draining()}
	resp.SetBodyStream(s, -1)
	ended := ctx.Context().Done()
	go func() {
		select {
		case <-s.draining:
			s.Close()
		case <-ended:
		}
	}()
}

// An eventStream ends cleanly when it is closed for a drain. Clients drop half an event.
type eventStream struct {
	io.ReadCloser
	draining <-chan struct{}
}

func (s eventStream) Read(p []byte) (int, error) {
	n, err := s.ReadCloser.Read(p)
	select {
	case <-s.draining:
		return n, io.EOF
	default:
		return n, err
	}
}
