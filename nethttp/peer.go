package nethttp

import (
	"crypto/tls"
	"net"
	"sync/atomic"

	"github.com/tinehttp/tine"
)

// A peer is what the requests of one connection have in common. It never changes.
type peer struct {
	connection    connectionKey
	local, remote net.Addr
	remoteText    string
	tls           *tls.ConnectionState
}

// A connectionKey tells connections apart, also those of different servers.
type connectionKey struct {
	service <-chan struct{}
	id      uint64
}

// peers caches a peer for each connection, which saves later requests a system call and
// some allocations. Two connections that share a slot only miss the cache.
var peers [1 << 14]atomic.Pointer[peer]

func peerOf(ctx *tine.RequestCtx) *peer {
	key := connectionKey{ctx.Draining(), ctx.ConnID()}
	remote := ctx.RemoteAddr()
	slot := &peers[key.id%uint64(len(peers))]
	if p := slot.Load(); p != nil && p.connection == key && p.remote == remote { // SetRemoteAddr may differ
		return p
	}
	p := &peer{key, ctx.LocalAddr(), remote, remote.String(), ctx.TLSConnectionState()}
	switch remote.(type) {
	case *net.TCPAddr, *net.UnixAddr: // comparing another type could panic
		if key.service != nil {
			slot.Store(p)
		}
	}
	return p
}
