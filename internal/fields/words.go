package fields

import (
	"math/bits"
)

// This file works on text eight bytes at a time. A word holds its first byte lowest.

const (
	wordSize = 8
	lowBits  = 0x0101010101010101 // the lowest bit of each byte
	highBits = 0x8080808080808080
	caseBits = 0x2020202020202020 // the bit in which the two cases of a letter differ
)

// inRange has the high bit of each byte of word that is from low to high, both ASCII.
func inRange(word uint64, low, high byte) uint64 {
	ascii := word &^ highBits
	return (ascii + (0x80-uint64(low))*lowBits) &^ (ascii + (0x7f-uint64(high))*lowBits) &^ word & highBits
}

// differInCaseOnly reports whether a and b are equal but for the case of their letters.
func differInCaseOnly(a, b uint64) bool { return (a^b)&^(inRange(a|caseBits, 'a', 'z')>>2) == 0 }

// shortWord has every byte of s, which is shorter than a word, some of them twice. It serves
// to compare two texts of the same length.
func shortWord(s string) uint64 {
	switch n := len(s); {
	case n >= 4:
		return halfWordAt(s, 0) | halfWordAt(s, n-4)<<32
	case n > 0:
		return uint64(s[0]) | uint64(s[n>>1])<<8 | uint64(s[n-1])<<16
	}
	return 0
}

// notPrintable is zero if each byte of word is from a space to a tilde. Otherwise its
// lowest bit lies in the first byte that is not.
func notPrintable(word uint64) uint64 { return markUnprintable(word) & highBits }

// markUnprintable is notPrintable with stray bits outside highBits, which a caller can
// clear once for many words.
func markUnprintable(word uint64) uint64 { return (word - ' '*lowBits) | (word + lowBits) }

// PrintableLength counts the bytes at the start of b that are from a space to a tilde.
func PrintableLength(b []byte) int {
	n := 0
	for ; n+wordSize <= len(b); n += wordSize {
		if stops := notPrintable(wordAt(asString(b), n)); stops != 0 {
			return n + bits.TrailingZeros64(stops)/8
		}
	}
	for n < len(b) && b[n]-' ' <= '~'-' ' {
		n++
	}
	return n
}

// VisibleLength counts the bytes at the start of b that are neither a space nor a
// control character.
func VisibleLength(b []byte) int {
	n := 0
	for ; n+wordSize <= len(b); n += wordSize {
		word := wordAt(asString(b), n)
		below := word - '!'*lowBits
		deletes := (word ^ 0x7f*lowBits) - lowBits
		if stops := (below | deletes) &^ word & highBits; stops != 0 {
			return n + bits.TrailingZeros64(stops)/8
		}
	}
	for n < len(b) && b[n] > ' ' && b[n] != 0x7f {
		n++
	}
	return n
}

// HasControl reports whether b holds a control character other than tab, and so
// cannot be a field value.
func HasControl(b []byte) bool {
	if s, last := asString(b), len(b)-wordSize; last >= 0 {
		stops := markUnprintable(wordAt(s, last))
		for i := 0; i < last; i += wordSize {
			stops |= markUnprintable(wordAt(s, i))
		}
		if stops&highBits == 0 {
			return false
		}
	}
	for _, c := range b {
		if controlBytes[c] {
			return true
		}
	}
	return false
}

// EqualFold reports whether b and s are equal, ignoring ASCII case only: under
// Unicode folding a Kelvin sign would spell "chunked".
func EqualFold(b []byte, s string) bool { return len(b) == len(s) && equalFold(asString(b), s) }

// equalFold compares two strings of the same length.
func equalFold(a, b string) bool {
	last := len(a) - wordSize
	if last < 0 {
		x, y := shortWord(a), shortWord(b)
		return x == y || differInCaseOnly(x, y)
	}
	for i := 0; ; i = min(i+wordSize, last) {
		if x, y := wordAt(a, i), wordAt(b, i); x != y && !differInCaseOnly(x, y) {
			return false
		}
		if i == last {
			return true
		}
	}
}

// NormalizeName writes a token in the form Content-Type.
func NormalizeName(name []byte) {
	if copyUsualName(name, asString(name), true) {
		return
	}
	initial := true
	for i, c := range name {
		if (initial && c-'a' <= 'z'-'a') || (!initial && c-'A' <= 'Z'-'A') {
			name[i] = c ^ 0x20
		}
		initial = c == '-'
	}
}

// copyUsualName copies a name of letters, digits and dashes to the start of dst, in the form
// Content-Type if normalize is set. It gives up and reports false at any other byte. dst
// must be long enough, and may overlap name only by starting where that does.
func copyUsualName(dst []byte, name string, normalize bool) bool {
	last := len(name) - wordSize
	if last < 0 {
		initial := true
		for i := range len(name) {
			c := name[i]
			switch lower := c | 0x20; {
			case c == '-' || c-'0' < 10:
			case lower-'a' > 'z'-'a':
				return false
			case normalize && initial:
				c &^= 0x20
			case normalize:
				c = lower
			}
			dst[i] = c
			initial = c == '-'
		}
		return true
	}
	var initials uint64 = 0x80 // the high bit of each byte that starts a part of the name
	for i := 0; ; {
		word := wordAt(name, i)
		// The sums carry into the next byte only beyond ASCII, where the word is refused.
		lower := word | caseBits
		letters := (lower + (0x80-'a')*lowBits) &^ (lower + (0x7f-'z')*lowBits)
		dashes := highBits - (word ^ '-'*lowBits)
		digits := (word + (0x80-'0')*lowBits) &^ (word + (0x7f-'9')*lowBits)
		if (letters|digits|dashes)&^word&highBits != highBits {
			return false
		}
		if normalize {
			word = lower &^ ((initials | dashes<<8) & letters & highBits >> 2)
		}
		putWordAt(dst, i, word)
		if i == last {
			return true
		}
		i = min(i+wordSize, last)
		initials = 0
		if name[i-1] == '-' {
			initials = 0x80
		}
	}
}

// copyPrintable copies s to the start of dst, and reports whether each byte is from a space
// to a tilde. dst must be long enough, and must not overlap s.
func copyPrintable(dst []byte, s string) bool {
	last := len(s) - wordSize
	if last < 0 {
		for i := range len(s) {
			if s[i]-' ' > '~'-' ' {
				return false
			}
			dst[i] = s[i]
		}
		return true
	}
	word := wordAt(s, last)
	stops := markUnprintable(word)
	putWordAt(dst, last, word)
	for i := 0; i < last; i += wordSize {
		word = wordAt(s, i)
		stops |= markUnprintable(word)
		putWordAt(dst, i, word)
	}
	return stops&highBits == 0
}
