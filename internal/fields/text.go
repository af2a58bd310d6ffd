package fields

import (
	"bytes"
	"math"
)

const (
	alphanumerics   = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
	tokenCharacters = alphanumerics + "!#$%&'*+-.^_`|~" // RFC 9110 5.6.2
)

var (
	tokenBytes   = byteSet(tokenCharacters)
	hostBytes    = byteSet(alphanumerics + "-._~%!$&'()*+,;=") // RFC 3986 3.2.2
	ipv6Bytes    = byteSet(alphanumerics + "-._~%:")
	schemeBytes  = byteSet(alphanumerics + "+-.")
	controlBytes = byteSet("\x00\x01\x02\x03\x04\x05\x06\x07\x08\n\v\f\r\x0e\x0f" +
		"\x10\x11\x12\x13\x14\x15\x16\x17\x18\x19\x1a\x1b\x1c\x1d\x1e\x1f\x7f") // all but tab
	digitBytes = byteSet("0123456789")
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
func IsToken(s string) bool { return s != "" && TokenLength(asBytes(s)) == len(s) }

// HexValue returns the value of a hexadecimal digit, and 16 for any other byte.
func HexValue(c byte) byte {
	if c-'0' < 10 {
		return c - '0'
	}
	return 10 + min((c|0x20)-'a', 6)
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
		element, list = CutElement(list)
		if EqualFold(element, token) {
			return true
		}
	}
	return false
}

// ParseLength parses a Content-Length value: digits only, within 63 bits.
func ParseLength(b []byte) (n int64, ok bool) {
	for _, c := range b {
		digit := int64(c - '0')
		if digit > 9 || (n >= math.MaxInt64/10 && n > (math.MaxInt64-digit)/10) {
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
	for i, c := range value {
		if controlBytes[c] {
			value[i] = ' '
		}
	}
}
