package fields

import (
	"bytes"
	"net/netip"
	"unicode/utf8"
)

// ValidHost reports whether b is a host with an optional port (RFC 9110 7.2).
func ValidHost(b []byte) bool {
	n := leading(&hostBytes, b)
	if n == len(b) {
		return true
	}
	if b[0] == '[' {
		n = 1 + leading(&ipv6Bytes, b[1:])
		if n == len(b) || b[n] != ']' || bytes.IndexByte(b[:n], ':') < 0 {
			return false
		}
		n++
	}
	port := b[n:]
	return len(port) == 0 || (n > 0 && port[0] == ':' && leading(&digitBytes, port[1:]) == len(port)-1)
}

// ValidInternationalHost is ValidHost, and allows a name in UTF-8.
func ValidInternationalHost(b []byte) bool {
	return ValidHost(b) || ValidHost(bytes.Map(asciiStandIn, b))
}

func asciiStandIn(r rune) rune {
	if r >= utf8.RuneSelf {
		return 'x'
	}
	return r
}

// validHostField is ValidHost, and allows what clients make of the address that they
// dialled: a port alone, or an IPv6 address that lacks its brackets. Neither can be
// taken for the name of another host.
func validHostField(b []byte) bool {
	if ValidHost(b) {
		return true
	}
	colon := bytes.LastIndexByte(b, ':')
	if colon < 0 {
		return false
	}
	host := b[:colon]
	port := b[colon+1:]
	if leading(&digitBytes, port) == len(port) && (len(host) == 0 || isIPv6(host)) {
		return true
	}
	return isIPv6(b)
}

func isIPv6(b []byte) bool {
	if leading(&ipv6Bytes, b) < len(b) { // netip takes any text for a zone
		return false
	}
	address, err := netip.ParseAddr(string(b))
	return err == nil && address.Is6()
}

// A HostCache remembers the last Host field that was found valid. A server mostly sees
// one, and comparing is quicker than checking. The zero value is ready for use.
type HostCache struct {
	text [64]byte // the host, a CR and zeros; package http1's assembly reads it from here
	size uint8
}

// Valid reports whether host may be the value of a Host field.
func (c *HostCache) Valid(host []byte) bool {
	return c.Has(host) || c.check(host)
}

// Has reports whether host is the one that c remembers, and so is valid.
func (c *HostCache) Has(host []byte) bool { return string(host) == string(c.text[:c.size%64]) }

func (c *HostCache) check(host []byte) bool {
	valid := validHostField(host)
	if valid && len(host) < len(c.text) {
		clear(c.text[:])
		c.size = uint8(copy(c.text[:], host))
		c.text[c.size] = '\r'
	}
	return valid
}
