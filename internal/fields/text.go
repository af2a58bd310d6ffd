package fields

import (
	"bytes"
	"encoding/binary"
	"math"
	"math/bits"
)

const (
	alphanumerics   = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
	tokenCharacters = alphanumerics + "!#$%&'*+-.^_`|~" // RFC 9110 5.6.2
)

var (
	tokenBytes  = byteSet(tokenCharacters)
	hostBytes   = byteSet(alphanumerics + "-._~%!$&'()*+,;=") // RFC 3986 3.2.2
	ipv6Bytes   = byteSet(alphanumerics + "-._~%:")
	schemeBytes = byteSet(alphanumerics + "+-.")
	digitBytes  = byteSet("0123456789")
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

// TokenLength counts the bytes at the start of b that may be part of a token.
func TokenLength(b []byte) int { return leading(&tokenBytes, b) }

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

// LeadingFrom counts the bytes at the start of b that are least or more, and not DEL.
func LeadingFrom(least byte, b []byte) int {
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

// IsSpace reports whether c is a space or a tab.
func IsSpace(c byte) bool { return c == ' ' || c == '\t' }

// TrimSpace returns b without the spaces and tabs at either end.
func TrimSpace(b []byte) []byte {
	b = SkipSpace(b)
	for len(b) > 0 && IsSpace(b[len(b)-1]) {
		b = b[:len(b)-1]
	}
	return b
}

// SkipSpace returns b without the spaces and tabs at its start.
func SkipSpace(b []byte) []byte {
	for len(b) > 0 && IsSpace(b[0]) {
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

// CutElement splits the first element, trimmed, off a comma-separated list.
func CutElement(list []byte) (element, rest []byte) {
	if comma := bytes.IndexByte(list, ','); comma >= 0 {
		return TrimSpace(list[:comma]), list[comma+1:]
	}
	return TrimSpace(list), nil
}

// ListHas reports whether a comma-separated list holds token, in any case.
func ListHas(list []byte, token string) bool {
	for len(list) > 0 {
		var element []byte
		if element, list = CutElement(list); EqualFold(element, token) {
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

// CleanName overwrites each byte that a token may not hold with an underscore.
func CleanName(name []byte) {
	for i, c := range name {
		if !tokenBytes[c] {
			name[i] = '_'
		}
	}
}

// CleanValue overwrites each control character but tab with a space (RFC 9110 5.5).
func CleanValue(value []byte) {
	if !HasControl(value) {
		return
	}
	for i := range value {
		if HasControl(value[i : i+1]) {
			value[i] = ' '
		}
	}
}

// NormalizeName writes a token in the form Content-Type.
func NormalizeName(name []byte) {
	initial := true
	for i, c := range name {
		if initial && c-'a' <= 'z'-'a' || !initial && c-'A' <= 'Z'-'A' {
			name[i] = c ^ 0x20
		}
		initial = c == '-'
	}
}
