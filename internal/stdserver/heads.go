package stdserver

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"
)

// headPoll is how often a drain looks for heads that have begun.
const headPoll = 25 * time.Millisecond

// A headTracker knows whether some client is in the middle of a head. net/http counts
// such a connection as idle, and a wrapper that saw its reads would hide its type from
// handlers. So this asks the kernel how much has arrived since the last request.
type headTracker struct {
	conns sync.Map // from net.Conn to *headState
}

type headState struct {
	socket *net.TCPConn
	next   atomic.Int64 // what start becomes after the response, or afterBody
	start  atomic.Int64 // where the next head starts in the input, or noHead
}

const (
	// noHead stands for a connection that has a request in progress, or is not HTTP/1.
	noHead = -1
	// afterBody stands for a place that is known only once the body has been read.
	afterBody = -2
)

type headKey struct{}

func (t *headTracker) track(server *http.Server) {
	ownContext := server.ConnContext
	ownState := server.ConnState
	server.ConnContext = func(ctx context.Context, conn net.Conn) context.Context {
		if state := newHeadState(conn); state != nil {
			t.conns.Store(conn, state)
			ctx = context.WithValue(ctx, headKey{}, state)
		}
		if ownContext == nil {
			return ctx
		}
		return ownContext(ctx, conn)
	}
	server.ConnState = func(conn net.Conn, state http.ConnState) {
		t.follow(conn, state)
		if ownState != nil {
			ownState(conn, state)
		}
	}
}

// newHeadState returns nil for a connection about which the kernel cannot be asked.
func newHeadState(conn net.Conn) *headState {
	state := new(headState)
	state.next.Store(noHead) // never changes for HTTP/2
	if secure, ok := conn.(*tls.Conn); ok {
		conn = secure.NetConn()
		state.start.Store(noHead) // the first follows a handshake of unknown length
	}
	state.socket, _ = conn.(*net.TCPConn)
	if state.socket == nil {
		return nil
	}
	return state
}

func (t *headTracker) follow(conn net.Conn, now http.ConnState) {
	switch conn.(type) {
	case *net.TCPConn, *tls.Conn:
	default: // it may not be hashable
		return
	}
	switch now {
	case http.StateIdle:
		if state, tracked := t.conns.Load(conn); tracked {
			state.(*headState).expectHead()
		}
	case http.StateHijacked, http.StateClosed:
		t.conns.Delete(conn)
	case http.StateNew, http.StateActive:
	}
}

func (s *headState) expectHead() {
	start := s.next.Swap(noHead)
	if start == afterBody {
		start = consumed(s.socket)
	}
	s.start.Store(start)
}

// endHead is called with each HTTP/1 request that reaches the handler.
func endHead(r *http.Request) {
	state, tracked := r.Context().Value(headKey{}).(*headState)
	if !tracked {
		return
	}
	state.start.Store(noHead)
	if r.ContentLength == 0 {
		state.next.Store(received(state.socket))
	} else {
		state.next.Store(afterBody)
	}
}

func (t *headTracker) anyBegun() bool {
	for _, value := range t.conns.Range {
		state := value.(*headState)
		if start := state.start.Load(); start != noHead && received(state.socket) > start {
			return true
		}
	}
	return false
}

// await returns when no head is under way, or ctx ends.
func (t *headTracker) await(ctx context.Context) {
	for ctx.Err() == nil && t.anyBegun() {
		select {
		case <-time.After(headPoll):
		case <-ctx.Done():
		}
	}
}
