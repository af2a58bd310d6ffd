package websocket

import (
	"math/rand/v2"
	"strings"
	"testing"
	"unicode/utf8"
)

func TestTextCheckerAgreesWithPackageUTF8(t *testing.T) {
	parts := []string{"a", "é", "€", "😀", "\uFFFD", "\xc3", "\xe2\x82", "\xf0\x9f", "\x80", "\xed\xa0\x80", "\xf4\x90\x80\x80"}
	random := rand.New(rand.NewPCG(1, 2))
	for range 20_000 {
		var text []byte
		for range random.IntN(5) {
			text = append(text, parts[random.IntN(len(parts))]...)
		}
		var checker textChecker
		valid := true
		for rest := text; len(rest) > 0 && valid; {
			n := random.IntN(len(rest) + 1)
			valid = checker.check(rest[:n], false)
			rest = rest[n:]
		}
		valid = valid && checker.check(nil, true)
		if valid != utf8.Valid(text) {
			t.Fatalf("%q: got %v", text, valid)
		}
	}
}

func TestFrameWatcherFindsTheCloseAtAnyCut(t *testing.T) {
	const mask, decoy = "\x01\x02\x03\x04", "\x88\x83\x00\x00\x00\x00\x03\xe8\xff"
	before := "\x89\x80" + mask + "\x82\x89" + mask + decoy +
		"\x82\xfe\x00\x87" + mask + strings.Repeat(decoy, 15) +
		"\x82\xff\x00\x00\x00\x00\x00\x00\x00\x09" + mask + decoy + "\x88\x83" + mask + "\x02\xea"
	for last, faulty := range map[string]bool{"a": false, "\xfc": true} {
		wire := []byte(before + last)
		for cut := range wire {
			var checker frameWatcher
			if passed := checker.check(wire[:cut]) + checker.check(wire[cut:]); passed < len(before) || (passed < len(wire)) != faulty {
				t.Fatalf("cut at %d: %d of %d bytes passed", cut, passed, len(wire))
			}
		}
	}
}
