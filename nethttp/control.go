package nethttp

import (
	"bufio"
	"context"
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/tinehttp/tine"
)

// This file is what http.ResponseController and type assertions look for.

// Hijack sends what has been written, if anything, and gives the connection away.
func (w *responseWriter) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	w.writing.Lock()
	defer w.writing.Unlock()
	switch {
	case w.response.hijacked:
		return nil, nil, http.ErrHijacked
	case w.ctx == nil:
		return nil, nil, tine.ErrRequestEnded
	case string(w.ctx.Request.Header.Protocol()) == "HTTP/2.0":
		return nil, nil, fmt.Errorf("nethttp: hijack an HTTP/2 connection: %w", http.ErrNotSupported)
	case w.response.status != 0:
		if err := w.flush(); err != nil {
			return nil, nil, err
		}
	}
	conn, err := w.ctx.HijackNow()
	if err != nil {
		return nil, nil, fmt.Errorf("nethttp: hijack: %w", err)
	}
	w.response.hijacked = true
	return conn, bufio.NewReadWriter(bufio.NewReader(conn), bufio.NewWriter(conn)), nil
}

func (w *responseWriter) SetReadDeadline(deadline time.Time) error {
	return w.setDeadline((*tine.RequestCtx).SetReadDeadline, deadline)
}

func (w *responseWriter) SetWriteDeadline(deadline time.Time) error {
	return w.setDeadline((*tine.RequestCtx).SetWriteDeadline, deadline)
}

// setDeadline does without exchange.writing, so that it can end a write that blocks.
func (w *responseWriter) setDeadline(set func(*tine.RequestCtx, time.Time) error, deadline time.Time) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.ctx == nil {
		return tine.ErrRequestEnded
	}
	return set(w.ctx, deadline)
}

// EnableFullDuplex has nothing to do: writing never takes the request's body away.
func (w *responseWriter) EnableFullDuplex() error { return nil }

// CloseNotify is deprecated in net/http, but frameworks assert it without a check.
func (w *responseWriter) CloseNotify() <-chan bool {
	gone := make(chan bool, 1)
	context.AfterFunc((*requestContext)(w), func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		if w.ctx != nil {
			gone <- true
		}
	})
	return gone
}
