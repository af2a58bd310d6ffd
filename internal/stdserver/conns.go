package stdserver

import (
	"context"
	"net"
	"net/http"
	"reflect"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tinehttp/tine/internal/stats"
)

// A connTracker follows a server's connections, for the drain and for "tine status".
type connTracker struct {
	stats   *stats.Block
	open    atomic.Int64
	closing atomic.Int64  // those whose request, in a drain, is sure to be their last
	silent  sync.Map      // its keys are the connections that have brought no request yet
	changed chan struct{} // signalled when a wait may be over
}

func (t *connTracker) track(server *http.Server, block *stats.Block) {
	t.stats = block
	t.changed = make(chan struct{}, 1)
	own := server.ConnState
	// A connection that TLSNextProto hands to another protocol stays in StateNew.
	onlyHTTP := len(server.TLSNextProto) == 0
	server.ConnState = func(conn net.Conn, state http.ConnState) {
		if onlyHTTP {
			t.noteSilence(conn, state)
		}
		if own != nil {
			own(conn, state)
		}
		t.count(state)
	}
}

func (t *connTracker) noteSilence(conn net.Conn, state http.ConnState) {
	switch {
	case reflect.TypeOf(conn).Kind() != reflect.Pointer: // another kind may not be hashable
	case state == http.StateNew:
		t.silent.Store(conn, nil)
	default:
		if _, was := t.silent.LoadAndDelete(conn); was {
			t.signal()
		}
	}
}

func (t *connTracker) count(state http.ConnState) {
	switch state {
	case http.StateNew:
		t.open.Add(1)
		t.stats.AddForeign(1)
	case http.StateHijacked, http.StateClosed:
		t.open.Add(-1)
		t.stats.AddForeign(-1)
		t.signal()
	case http.StateActive, http.StateIdle:
	}
}

func (t *connTracker) signal() {
	select {
	case t.changed <- struct{}{}:
	default:
	}
}

// await returns when condition is true or ctx ends. Only one goroutine may wait at a time.
func (t *connTracker) await(ctx context.Context, condition func() bool) {
	for ctx.Err() == nil && !condition() {
		select {
		case <-t.changed:
		case <-ctx.Done():
		}
	}
}

func (t *connTracker) noneOpen() bool { return t.open.Load() == 0 }

// noneKeptAlive reports whether no connection can bring another request, so that
// Shutdown is safe.
func (t *connTracker) noneKeptAlive() bool {
	open := t.open.Load() // first, since it only falls
	return open <= t.closing.Load()
}

func (t *connTracker) noneSilent() bool {
	for range t.silent.Range {
		return false
	}
	return true
}

func (t *connTracker) expireSilent() {
	for conn := range t.silent.Range {
		_ = conn.(net.Conn).SetReadDeadline(time.Now()) // fails only when closed
	}
}
