package http1

import (
	"bytes"
	"encoding/binary"
	"math"
	"math/bits"
	"net/netip"
)

const (
	alphanumerics   = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
	tokenCharacters = alphanumerics + "!#$%&'*+-.^_`|~" // RFC 9110 5.6.2
)

var (
	tokenBytes      = byteSet(tokenCharacters)
	spacedNameBytes = byteSet(tokenCharacters + " \t")
	hostBytes       = byteSet(alphanumerics + "-._~%!$&'()*+,;=") // RFC 3986 3.2.2
	ipv6Bytes       = byteSet(alphanumerics + "-._~%:")
	schemeBytes     = byteSet(alphanumerics + "+-.")
	digitBytes      = byteSet("0123456789")
)

func byteSet(members string) (set [256]bool) {
	for i := range len(members) {
		set[members[i]] = true
	}
	return set
}

// leading counts the bytes at the start of b that are in set.
func leading(set *[256]bool, b []byte) int {
	for i, c := range b {
		if !set[c] {
			return i
		}
	}
	return len(b)
}

// IsTokenByte reports whether c may be part of a method or a field name.
func IsTokenByte(c byte) bool { return tokenBytes[c] }

// IsToken reports whether s may be a method or a field name.
func IsToken(s string) bool {
	for i := range len(s) {
		if !tokenBytes[s[i]] {
			return false
		}
	}
	return s != ""
}

// HexValue returns the value of a hexadecimal digit, and 16 for any other byte.
func HexValue(c byte) byte {
	if c-'0' < 10 {
		return c - '0'
	}
	return 10 + min((c|0x20)-'a', 6)
}

// leadingFrom counts the bytes at the start of b that are least or more, and not DEL.
func leadingFrom(least byte, b []byte) int {
	n := 0
	for ; n+8 <= len(b); n += 8 {
		if stops := controlBits(least, binary.LittleEndian.Uint64(b[n:])); stops != 0 {
			return n + bits.TrailingZeros64(stops)/8
		}
	}
	for n < len(b) && b[n] >= least && b[n] != 0x7f {
		n++
	}
	return n
}

// HasControl reports whether b holds a control character other than tab, and so
// cannot be a field value.
func HasControl(b []byte) bool {
	if len(b) >= 8 {
		stops := controlBits(' ', binary.LittleEndian.Uint64(b[len(b)-8:]))
		for rest := b; len(rest) > 8; rest = rest[8:] {
			stops |= controlBits(' ', binary.LittleEndian.Uint64(rest))
		}
		if stops == 0 {
			return false
		}
	}
	for _, c := range b {
		if (c < ' ' && c != '\t') || c == 0x7f {
			return true
		}
	}
	return false
}

// controlBits is zero unless a byte of word is below least or is DEL. Its lowest
// bit then lies in the first such byte.
func controlBits(least byte, word uint64) uint64 {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	return ((word - uint64(least)*ones) | ((word ^ 0x7f*ones) - ones)) &^ word & highs
}

func isSpace(c byte) bool { return c == ' ' || c == '\t' }

func trimSpace(b []byte) []byte {
	b = skipSpace(b)
	for len(b) > 0 && isSpace(b[len(b)-1]) {
		b = b[:len(b)-1]
	}
	return b
}

func skipSpace(b []byte) []byte {
	for len(b) > 0 && isSpace(b[0]) {
		b = b[1:]
	}
	return b
}

// EqualFold reports whether b and s are equal, ignoring ASCII case only: under
// Unicode folding a Kelvin sign would spell "chunked".
func EqualFold(b []byte, s string) bool {
	if len(b) != len(s) {
		return false
	}
	for i, c := range b {
		if c != s[i] && (c^s[i] != 0x20 || (c|0x20)-'a' > 'z'-'a') {
			return false
		}
	}
	return true
}

// cutElement splits the first element, trimmed, off a comma-separated list.
func cutElement(list []byte) (element, rest []byte) {
	if comma := bytes.IndexByte(list, ','); comma >= 0 {
		return trimSpace(list[:comma]), list[comma+1:]
	}
	return trimSpace(list), nil
}

// ListHas reports whether a comma-separated list holds token, in any case.
func ListHas(list []byte, token string) bool {
	for len(list) > 0 {
		var element []byte
		if element, list = cutElement(list); EqualFold(element, token) {
			return true
		}
	}
	return false
}

// ParseLength parses a Content-Length value: digits only, within 63 bits.
func ParseLength(b []byte) (n int64, ok bool) {
	for _, c := range b {
		digit := int64(c - '0')
		if digit > 9 || n > (math.MaxInt64-digit)/10 {
			return 0, false
		}
		n = n*10 + digit
	}
	return n, len(b) > 0
}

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
	host, port := b[:colon], b[colon+1:]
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
