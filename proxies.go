package tine

import (
	"bytes"
	"errors"
	"fmt"
	"hash/maphash"
	"net"
	"net/netip"
	"strings"
	"sync/atomic"

	"github.com/tinehttp/tine/internal/fields"
	"github.com/tinehttp/tine/internal/proxied"
)

// A proxyRule is what a server believes about its clients' addresses, and from whom.
type proxyRule struct {
	trusted  proxied.Networks
	protocol bool
	field    string
	standard bool // field is Forwarded
}

func (s *Server) proxyRule() (proxyRule, error) {
	trusted, err := proxied.ParseNetworks(s.TrustedProxies)
	field := strings.TrimSpace(s.ForwardedHeader)
	switch used, listed := s.ProxyProtocol || field != "", len(s.TrustedProxies) > 0; {
	case err != nil:
		err = fmt.Errorf("tine: Server.TrustedProxies: %w", err)
	case used && !listed:
		err = errors.New("tine: Server.ProxyProtocol and ForwardedHeader need TrustedProxies")
	case listed && !used:
		err = errors.New("tine: Server.TrustedProxies needs ProxyProtocol or ForwardedHeader")
	case strings.ContainsAny(field, ",: "):
		err = fmt.Errorf("tine: Server.ForwardedHeader takes the name of one field, not %q", field)
	}
	return proxyRule{trusted, s.ProxyProtocol, field, strings.EqualFold(field, "Forwarded")}, err
}

// sendsHeader reports whether conn has to begin with a PROXY header.
func (r *proxyRule) sendsHeader(conn net.Conn) bool {
	return r.protocol && r.trusted.Holds(conn.RemoteAddr())
}

// believeForwarded gives the request the address that a trusted peer names.
func (s *session) believeForwarded() {
	r := &s.service.proxies
	s.forwarded = netip.Addr{}
	if !r.trusted.Holds(s.remoteAddr()) || r.protocol && hidesClient(s.conn) {
		return
	}
	if client := r.trusted.Client(s.ctx.Request.Header.PeekAll(r.field), r.standard); client.IsValid() {
		s.ctx.remoteAddr, s.forwarded = sharedAddr(client), client.Addr()
	}
}

// isMisdirected reports whether the target claims a security that the connection lacks
// (RFC 9110 7.4). A trusted proxy may have provided it.
func (s *session) isMisdirected() bool {
	scheme, _, _ := bytes.Cut(s.ctx.RequestURI(), []byte("://"))
	return !s.secure && fields.EqualFold(scheme, "https") && !s.service.dialect.Lenient &&
		!beganWithHeader(s.conn) && !s.service.proxies.trusted.Holds(s.remoteAddr())
}

// A handler may keep an address, so none can be reused for another client. These
// spare a client's later requests the allocation.
var (
	recentAddrs [1 << 12]atomic.Pointer[net.TCPAddr]
	recentSeed  = maphash.MakeSeed()
)

func sharedAddr(client netip.AddrPort) *net.TCPAddr {
	ip := client.Addr().As16()
	slot := &recentAddrs[(maphash.Bytes(recentSeed, ip[:])+uint64(client.Port()))%uint64(len(recentAddrs))]
	addr := slot.Load()
	if addr == nil || addr.AddrPort() != client {
		addr = net.TCPAddrFromAddrPort(client)
		slot.Store(addr)
	}
	return addr
}
