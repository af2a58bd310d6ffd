// Package websocket upgrades a request to a WebSocket (RFC 6455). The protocol is
// that of github.com/coder/websocket. This package joins it to a tine handler,
// checks that text is UTF-8, and closes with status 1001 on a shutdown or a reload.
package websocket

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"time"

	coder "github.com/coder/websocket"

	"github.com/tinehttp/tine"
)

const (
	defaultMaxMessageSize = 1 << 20
	defaultStallTimeout   = 30 * time.Second

	// closeTimeout bounds any closing handshake. The library's own timeout stops
	// while it discards a payload, which a client can draw out for ever.
	closeTimeout = 5 * time.Second

	// drainCloseTimeout bounds the closing handshake of a drain, well within the
	// time that prefork gives a worker to stop.
	drainCloseTimeout = 2 * time.Second
	// lastMessagesTime is the part of drainCloseTimeout in which the handler can still read.
	lastMessagesTime = drainCloseTimeout * 3 / 4
)

// Options are the settings of an upgrade. The zero value is safe on the open
// internet. For each limit, zero means the stated default and a negative value
// means no limit.
type Options struct {
	// Subprotocols lists those that the handler speaks, the preferred one first.
	// A client that offers none of them is accepted, with an empty Conn.Subprotocol.
	Subprotocols []string

	// Origins lists the sites whose pages may connect, besides the request's own
	// host, whose pages have to be https if the request came over TLS.
	// Each is a pattern of path.Match for a host ("*.example.com") or a whole
	// origin ("https://example.com"). Other pages get a 403. A client that sends no
	// Origin is not a browser, and is accepted.
	Origins []string

	// Compression is used if the client offers it. Zero means none.
	Compression CompressionMode

	// MaxMessageSize limits a received message, after decompression (status 1009).
	// The default is 1 MiB.
	MaxMessageSize int64

	// StallTimeout ends a connection whose client, in this time, takes less than
	// 64 KiB of a pending write or sends less than that of a message that it has
	// begun. The default is 30 s. Between messages a client may be silent for ever.
	StallTimeout time.Duration
}

// Handler returns a handler that calls Upgrade for each request.
func Handler(serve func(ctx context.Context, conn *Conn), options Options) tine.RequestHandler {
	return func(ctx *tine.RequestCtx) {
		_ = Upgrade(ctx, serve, options) // the response tells the client
	}
}

// Upgrade answers the opening handshake. If it refuses, it fills in ctx.Response
// and returns the reason. Either way the handler should then return.
//
// Once the response has been sent, serve runs on a goroutine of its own. It may
// use ctx, but for the request's body. Its context is cancelled when the connection
// has closed. When it returns, the connection is closed with status 1000, or with
// 1011 after a panic.
//
// A shutdown or a reload closes the connection with status 1001, and waits for
// serve to return.
func Upgrade(ctx *tine.RequestCtx, serve func(ctx context.Context, conn *Conn), options Options) error {
	wire := newWireConn(cmp.Or(options.StallTimeout, defaultStallTimeout))
	accepted, err := handshake(ctx, wire, &coder.AcceptOptions{
		Subprotocols:    options.Subprotocols,
		OriginPatterns:  options.Origins,
		CompressionMode: options.Compression,
		OnPingReceived:  wire.pongs.onPing,
	})
	if err != nil {
		return fmt.Errorf("websocket: %w", err)
	}
	accepted.SetReadLimit(max(cmp.Or(options.MaxMessageSize, defaultMaxMessageSize), -1))
	messages := newCollector(ctx, wire)
	ctx.HijackAwaited(func(conn net.Conn) {
		if ctx.Response.StatusCode() != tine.StatusSwitchingProtocols { // a wrapper has refused after all
			return
		}
		open, closed := context.WithCancel(ctx.Context())
		defer closed()
		wire.Conn = conn
		wire.onClose = closed
		go boundClosing(open, ctx.Draining(), accepted, wire)

		status := StatusInternalError
		defer func() { _ = accepted.Close(status, "") }() // it may be closed already
		serve(open, &Conn{Conn: accepted, wire: wire, collector: messages})
		select {
		case <-ctx.Draining():
			status = StatusGoingAway
		default:
			status = StatusNormalClosure
		}
	})
	return nil
}

// boundClosing starts the closing handshake on a drain, and ends one that takes too long.
func boundClosing(open context.Context, draining <-chan struct{}, conn *coder.Conn, wire *wireConn) {
	select {
	case <-open.Done():
	case <-draining:
	case <-wire.closeSent:
		defer time.AfterFunc(closeTimeout, wire.closeNow).Stop()
	}
	select {
	case <-open.Done():
	case <-draining:
		defer time.AfterFunc(drainCloseTimeout, wire.closeNow).Stop()
		wire.goAway()
		select {
		case <-open.Done():
		case <-time.After(lastMessagesTime): // perhaps nobody reads
			_ = conn.Close(StatusGoingAway, "") // it reads the client's answer, if one comes
		}
	}
}
