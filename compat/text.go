package fasthttp

import (
	"bytes"
	"errors"
	"math"
	"net"
	"net/netip"
	"strconv"
	"strings"
	"time"
)

var (
	errNotUint   = errors.New("fasthttp: not an unsigned decimal number that fits an int")
	errNotUfloat = errors.New("fasthttp: not an unsigned number")
	errNotQvalue = errors.New("fasthttp: not a weight from 0 to 1 with at most three decimals")
	errNotIPv4   = errors.New("fasthttp: not an IPv4 address")
)

// ParseUint parses decimal digits, with no sign or space. It returns -1 with an error.
func ParseUint(buf []byte) (int, error) {
	n, err := strconv.ParseUint(string(buf), 10, strconv.IntSize-1)
	if err != nil {
		return -1, errNotUint
	}
	return int(n), nil
}

// ParseUfloat parses a finite number that is not negative. It returns -1 with an error.
func ParseUfloat(buf []byte) (float64, error) {
	f, err := strconv.ParseFloat(string(buf), 64)
	if err != nil || f < 0 || math.IsNaN(f) || math.IsInf(f, 0) {
		return -1, errNotUfloat
	}
	return f, nil
}

// ParseQvalue parses a weight (RFC 9110 12.4.2), or one that lacks the zero before its
// point, as Java's default Accept does. It returns -1 with an error.
func ParseQvalue(buf []byte) (float64, error) {
	whole, decimals, _ := bytes.Cut(buf, []byte("."))
	isOne := string(whole) == "1" && len(bytes.Trim(decimals, "0")) == 0
	isLess := string(whole) == "0" || len(whole) == 0 && len(decimals) > 0
	if !isOne && !isLess || len(decimals) > 3 || len(bytes.Trim(decimals, "0123456789")) > 0 {
		return -1, errNotQvalue
	}
	return strconv.ParseFloat(string(buf), 64)
}

// CoarseTimeNow returns the time in whole seconds.
//
// Deprecated: Use time.Now, which is faster.
func CoarseTimeNow() time.Time { return time.Now().Truncate(time.Second) }

// AppendUint appends n in decimal. It panics if n is negative.
func AppendUint(dst []byte, n int) []byte {
	if n < 0 {
		panic("fasthttp: AppendUint was given a negative number")
	}
	return strconv.AppendInt(dst, int64(n), 10)
}

// AppendIPv4 appends ip in dotted form, or a complaint if it is not IPv4.
func AppendIPv4(dst []byte, ip net.IP) []byte {
	ip = ip.To4()
	if ip == nil {
		return append(dst, "non-v4 ip passed to AppendIPv4"...)
	}
	return netip.AddrFrom4([4]byte(ip)).AppendTo(dst)
}

// ParseIPv4 parses four decimal numbers with dots between, into dst if that has room.
func ParseIPv4(dst net.IP, ipStr []byte) (net.IP, error) {
	var ip [net.IPv4len]byte
	for i := range ip {
		part, rest, more := bytes.Cut(ipStr, []byte("."))
		n, err := ParseUint(part)
		if err != nil || n > math.MaxUint8 || more != (i < len(ip)-1) {
			return dst, errNotIPv4
		}
		ip[i] = byte(n)
		ipStr = rest
	}
	return append(dst[:0], ip[:]...), nil
}

var htmlEscapes = [256]string{'&': "&amp;", '<': "&lt;", '>': "&gt;", '"': "&#34;", '\'': "&#39;"}

// AppendHTMLEscape appends s as text that is safe in HTML.
func AppendHTMLEscape(dst []byte, s string) []byte { return appendHTMLEscape(dst, s) }

// AppendHTMLEscapeBytes is AppendHTMLEscape for bytes.
func AppendHTMLEscapeBytes(dst, s []byte) []byte { return appendHTMLEscape(dst, s) }

func appendHTMLEscape[T string | []byte](dst []byte, s T) []byte {
	for i := range len(s) {
		if escape := htmlEscapes[s[i]]; escape != "" {
			dst = append(dst, escape...)
		} else {
			dst = append(dst, s[i])
		}
	}
	return dst
}

// AppendQuotedArg appends src, encoded as an argument of a query.
func AppendQuotedArg(dst, src []byte) []byte {
	args := AcquireArgs()
	defer ReleaseArgs(args)
	args.AddBytesKNoValue(src)
	return args.AppendBytes(dst)
}

// AppendUnquotedArg undoes AppendQuotedArg. dst may be src[:0].
func AppendUnquotedArg(dst, src []byte) []byte { return quirks.AppendUnquotedArg(dst, src) }

// AppendNormalizedHeaderKey appends key in the form Content-Type.
func AppendNormalizedHeaderKey(dst []byte, key string) []byte {
	return appendNormalizedName(dst, key)
}

// AppendNormalizedHeaderKeyBytes is AppendNormalizedHeaderKey for bytes.
func AppendNormalizedHeaderKeyBytes(dst, key []byte) []byte {
	return appendNormalizedName(dst, key)
}

func appendNormalizedName[T string | []byte](dst []byte, name T) []byte {
	start := len(dst)
	dst = append(dst, name...)
	quirks.NormalizeName(dst[start:])
	return dst
}

// VisitHeaderParams calls f with each parameter of a header value (RFC 9110 5.6.6),
// unquoted, until f returns false or a parameter is malformed. f may keep neither.
func VisitHeaderParams(b []byte, f func(key, value []byte) bool) {
	for {
		_, rest, found := bytes.Cut(b, []byte(";"))
		key, rest := cutToken(bytes.TrimLeft(rest, " \t"))
		rest, assigns := bytes.CutPrefix(rest, []byte("="))
		if !found || len(key) == 0 || !assigns {
			return
		}
		value, rest, ok := cutParamValue(rest)
		if !ok || !f(key, value) {
			return
		}
		b = rest
	}
}

func cutToken(b []byte) (token, rest []byte) {
	end := bytes.IndexFunc(b, func(r rune) bool { return r <= ' ' || r > '~' || strings.ContainsRune(`"(),/:;<=>?@[\]{}`, r) })
	if end < 0 {
		return b, nil
	}
	return b[:end], b[end:]
}

func cutParamValue(b []byte) (value, rest []byte, ok bool) {
	if len(b) == 0 || b[0] != '"' {
		value, rest = cutToken(b)
		return value, rest, len(value) > 0
	}
	for i := 1; i < len(b); i++ {
		switch b[i] {
		case '"':
			return b[1:i], b[i+1:], true
		case '\\':
			i++
		}
	}
	return nil, nil, false
}
