package codec

import (
	"bytes"
	"strings"
	"testing"
)

func FuzzAcceptEncoding(f *testing.F) {
	for _, field := range []string{"br;q=1, gzip;q=0.8", "*;q=0.5, identity", "X-GZIP ; Q = .5,,zstd;q=0", "deflate;q=1.0001"} {
		f.Add(field)
	}
	f.Fuzz(func(t *testing.T, field string) {
		choose := func(field string) int { return Negotiate([][]byte{[]byte(field)}, All[:]) }
		chosen := choose(field)
		if inLines := Negotiate(bytes.Split([]byte(field), []byte(",")), All[:]); inLines != chosen {
			t.Fatalf("%q chooses %d, but %d with a line for each element", field, chosen, inLines)
		}
		if chosen < 0 {
			return
		}
		name := string(All[chosen])
		if !strings.Contains(strings.ToLower(field), name) && !strings.Contains(field, "*") {
			t.Fatalf("%q chooses %s, which it does not name", field, name)
		}
		if choose(name+";q=0,"+field) == chosen {
			t.Fatalf("%s is chosen although it was refused before %q", name, field)
		}
	})
}
