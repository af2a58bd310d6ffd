package prefork

import (
	"context"
	"net"
	"reflect"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tinehttp/tine/internal/stats"
)

const (
	// gatherTime is what a connection in use gets to send its next request.
	gatherTime = 250 * time.Millisecond
	// partTime is what the server gets to read those requests, and the first of a
	// new connection. net/http drops one that it reads after Shutdown.
	partTime = time.Second
)

// The values of http.ConnState.
const (
	connNew = iota
	connActive
	_
	connHijacked
	connClosed
)

// keepAliveServer is an *http.Server, or something built around one.
type keepAliveServer interface{ SetKeepAlivesEnabled(bool) }

// keepAlives ends the keep-alive connections of an *http.Server without losing a
// request. That server can only close every idle connection at once, also those
// whose next request is on the wire. So each is first caught as it turns active,
// and held; what is idle after that has been so for a while.
//
// Its view of the connections also gives the figures of "tine status".
type keepAlives struct {
	server     keepAliveServer
	stats      *stats.Block
	open, held atomic.Int64
	gathering  atomic.Bool
	released   chan struct{}
	silent     sync.Map // its keys are the connections that have brought no request yet
}

// watchKeepAlives returns nil for any other kind of server.
func watchKeepAlives(server Server) *keepAlives {
	switcher, ok := server.(keepAliveServer)
	field := fieldOf(server, "ConnState")
	if !ok || field.Kind() != reflect.Func {
		return nil
	}
	if t := field.Type(); t.NumIn() != 2 || t.NumOut() != 0 || t.In(0) != reflect.TypeFor[net.Conn]() || t.In(1).Kind() != reflect.Int {
		return nil
	}
	// The types differ only in the name of that int. reflect.MakeFunc would
	// allocate on every request.
	hook := (*func(net.Conn, int))(field.Addr().UnsafePointer())
	k, own := &keepAlives{server: switcher, stats: stats.Counting(), released: make(chan struct{})}, *hook
	// A connection of the program's own protocol seems new for all its life.
	protocols := fieldOf(server, "TLSNextProto")
	onlyHTTP := protocols.Kind() != reflect.Map || protocols.Len() == 0
	*hook = func(conn net.Conn, state int) {
		if onlyHTTP {
			k.noteSilence(conn, state)
		}
		if own != nil {
			own(conn, state)
		}
		k.note(state)
	}
	return k
}

func (k *keepAlives) noteSilence(conn net.Conn, state int) {
	switch {
	case reflect.TypeOf(conn).Kind() != reflect.Pointer: // another kind may be no map key
	case state == connNew:
		k.silent.Store(conn, nil)
	default:
		k.silent.Delete(conn)
	}
}

func (k *keepAlives) note(state int) {
	switch state {
	case connNew:
		k.open.Add(1)
		k.stats.AddForeign(1)
	case connHijacked, connClosed:
		k.open.Add(-1)
		k.stats.AddForeign(-1)
	case connActive:
		k.stats.AnsweredUntimed()
		if k.gathering.Load() {
			k.held.Add(1)
			<-k.released
		}
	}
}

// end takes at most half of grace. served is closed once no connection can be added.
func (k *keepAlives) end(ctx context.Context, grace time.Duration, served <-chan struct{}) {
	k.gathering.Store(true)
	poll(ctx, min(gatherTime, grace/4), func() bool { return isClosed(served) && k.held.Load() >= k.open.Load() })
	k.server.SetKeepAlivesEnabled(false)
	close(k.released)
	poll(ctx, min(partTime, grace/4), func() bool { return k.open.Load() == 0 })
	// Browsers open connections ahead of need. Shutdown would answer none of them,
	// yet wait 5 s for them, which is the whole default grace period.
	for conn := range k.silent.Range {
		_ = conn.(net.Conn).SetReadDeadline(time.Now()) // fails only when closed
	}
}

// poll waits up to limit for a condition that gives no event. It counts its
// turns, so that the others get theirs even if the process stalls.
func poll(ctx context.Context, limit time.Duration, holds func() bool) {
	const turn = 2 * time.Millisecond
	for ; limit > 0 && ctx.Err() == nil && !holds(); limit -= turn {
		time.Sleep(turn)
	}
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
