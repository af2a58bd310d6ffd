package message

const (
	unreserved = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz-._~" // RFC 3986 2.3
	subDelims  = "!$&'()*+,;="
)

type byteSet [256]bool

// The bytes that each context leaves unescaped.
var (
	argBytes         = setOf(unreserved)
	decodedPathBytes = setOf(unreserved + "/$&+,;=:@")
	encodedPathBytes = setOf(unreserved + subDelims + "/:@[]%")
	referenceBytes   = setOf(unreserved + subDelims + "/:@[]%?#")
	targetBytes      = visibleExcept("")
	queryBytes       = visibleExcept("#")
	verbatimPath     = visibleExcept("?#")
	hostBytes        = visibleExcept(`/?#@\"<>`)
)

func setOf(members string) (set byteSet) {
	for i := range len(members) {
		set[members[i]] = true
	}
	return set
}

func visibleExcept(others string) byteSet {
	set := setOf(others)
	for c := range set {
		set[c] = !set[c] && c > ' ' && c != 0x7f
	}
	return set
}

func appendEscaped(dst, src []byte, keep *byteSet) []byte {
	for _, c := range src {
		if keep[c] {
			dst = append(dst, c)
		} else {
			dst = appendEscape(dst, c)
		}
	}
	return dst
}

func appendEscape(dst []byte, c byte) []byte {
	const digits = "0123456789ABCDEF"
	return append(dst, '%', digits[c>>4], digits[c&15])
}

func appendArg(dst, src []byte) []byte {
	for _, c := range src {
		switch {
		case argBytes[c]:
			dst = append(dst, c)
		case c == ' ':
			dst = append(dst, '+')
		default:
			dst = appendEscape(dst, c)
		}
	}
	return dst
}

// unescape decodes b in place, turning each '+' into plus. A '%' that starts no
// escape stays, as browsers send it.
func unescape(b []byte, plus byte) []byte {
	n := 0
	for i := 0; i < len(b); i++ {
		c := b[i]
		if c == '+' {
			c = plus
		} else if c == '%' && startsEscape(b[i:]) {
			c = hexValue(b[i+1])<<4 | hexValue(b[i+2])
			i += 2
		}
		b[n] = c
		n++
	}
	return b[:n]
}

func startsEscape(b []byte) bool {
	return len(b) >= 3 && b[0] == '%' && hexValue(b[1]) < 16 && hexValue(b[2]) < 16
}

// hexValue returns 16 for a byte that is no hexadecimal digit.
func hexValue(c byte) byte {
	if c-'0' < 10 {
		return c - '0'
	}
	return 10 + min((c|0x20)-'a', 6)
}

func hasControl(s string) bool {
	for i := range len(s) {
		if s[i] < ' ' || s[i] == 0x7f {
			return true
		}
	}
	return false
}
