package http1

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/tinehttp/tine/internal/fields"
)

func TestPlainFieldsAgreeWithGoAndWithParseField(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	text := func(from string, longest int) string {
		b := make([]byte, random.IntN(longest))
		for i := range b {
			b[i] = from[random.IntN(len(from))]
		}
		return string(b)
	}
	var found, wantFound scan
	plain := 0
	for range 50000 {
		var lines strings.Builder
		for range 4 {
			lines.WriteString(text("azAZ09-_", 34) + ": " + text("abcdefg ~:", 70) + CRLF)
		}
		size := lines.Len()
		all := []byte(lines.String() + strings.Repeat("a: b\r\n", 12)) // what lies past the end must not count
		for range random.IntN(3) {
			all[random.IntN(size)] = byte(random.Uint32())
		}
		in := all[:size-random.IntN(2)*random.IntN(size)]
		room := random.IntN(6)

		empty := func() []fields.Field { return make([]fields.Field, 0, room) }
		got := empty()
		want := empty()
		clipped := empty()
		end := plainFields(in, 0, &got, &found)
		wantEnd := plainFieldsGo(in, 0, &want, &wantFound)
		if end != wantEnd || found != wantFound || !slices.Equal(got, want) {
			t.Fatalf("%q: got %v to %d, want %v to %d", in, got, end, want, wantEnd)
		}
		plainFields(slices.Clip(in), 0, &clipped, &found)
		if len(clipped) > len(want) || !slices.Equal(clipped, want[:len(clipped)]) {
			t.Fatalf("%q without spare capacity: got %v, want a prefix of %v", in, clipped, want)
		}
		for _, field := range got {
			if general, err := parseField(in[:field.Value.End], int(field.Name.Start)); general != field || err != nil {
				t.Fatalf("%q: got %v, and from parseField %v, %v", in, field, general, err)
			}
		}
		plain += len(got)
	}
	if plain < 20000 {
		t.Errorf("only %d lines were plain", plain)
	}
}

func TestPlainFieldsAgreeOnEveryByteInEveryPlace(t *testing.T) {
	var found, wantFound scan
	found.hosts.Valid([]byte("a.example"))
	wantFound.hosts = found.hosts
	for _, line := range []string{
		strings.Repeat("n", maxPlainName) + ": " + strings.Repeat("v", 40),
		"Host: a.example", "Host: a.exampl", "Host: a.example:1", "Host: a.example\r\nHost: b", "Host: ", "",
		"Connection: keep-alive", "Content-Length: 1", "Expect: a", "Transfer-Encoding: a", "a: ",
	} {
		line += CRLF + CRLF
		for i := range line {
			for c := range 256 {
				in := append(make([]byte, 0, 256), line...)
				in[i] = byte(c)
				got := make([]fields.Field, 0, 1)
				want := make([]fields.Field, 0, 1)
				plainFields(in, 0, &got, &found)
				plainFieldsGo(in, 0, &want, &wantFound)
				if !slices.Equal(got, want) || found != wantFound {
					t.Fatalf("%q: got %v with %v, want %v with %v", in, got, found.scanResult, want, wantFound.scanResult)
				}
			}
		}
	}
}
