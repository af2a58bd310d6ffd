package proxied

import (
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"
)

// Networks is a set of trusted peers. The zero value is empty.
type Networks struct {
	prefixes []netip.Prefix
	unix     bool
}

// ParseNetworks takes networks, single addresses and the word "unix".
func ParseNetworks(list []string) (n Networks, _ error) {
	for _, entry := range list {
		text := strings.TrimSpace(entry)
		if strings.EqualFold(text, "unix") {
			n.unix = true
			continue
		}
		prefix, _ := netip.ParsePrefix(text)
		if ip, err := netip.ParseAddr(text); err == nil {
			prefix = netip.PrefixFrom(ip, ip.BitLen())
		}
		if prefix.Addr().Is4In6() {
			prefix = netip.PrefixFrom(prefix.Addr().Unmap(), prefix.Bits()-96)
		}
		if !prefix.IsValid() {
			return Networks{}, fmt.Errorf(`%q is not a network such as 10.0.0.0/8, an IP address or "unix"`, entry)
		}
		n.prefixes = append(n.prefixes, prefix)
	}
	return n, nil
}

// Holds reports whether peer is among them.
func (n *Networks) Holds(peer net.Addr) bool {
	switch peer := peer.(type) {
	case *net.TCPAddr:
		ip, _ := netip.AddrFromSlice(peer.IP)
		return n.holdsIP(ip.Unmap())
	case *net.UnixAddr:
		return n.unix
	}
	return false
}

func (n *Networks) holdsIP(ip netip.Addr) bool {
	return slices.ContainsFunc(n.prefixes, func(p netip.Prefix) bool { return p.Contains(ip) })
}
