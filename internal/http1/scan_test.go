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
	found := 0
	for range 50000 {
		var lines strings.Builder
		for range 4 {
			lines.WriteString(text("azAZ09-", 40) + ": " + text("a ~:\x80\xff", 70) + CRLF)
		}
		size := lines.Len()
		all := []byte(lines.String() + strings.Repeat("a: b\r\n", 6)) // what lies past the end must not count
		for range random.IntN(3) {
			all[random.IntN(size)] = byte(random.Uint32())
		}
		in := all[:size-random.IntN(2)*random.IntN(size)]
		room := random.IntN(6)

		got, want := make([]fields.Field, room), make([]fields.Field, room)
		count, end := plainFields(in, 0, got)
		wantCount, wantEnd := plainFieldsGo(in, 0, want)
		if count != wantCount || end != wantEnd || !slices.Equal(got, want) {
			t.Fatalf("%q: got %v to %d, want %v to %d", in, got, end, want, wantEnd)
		}
		if clipped, _ := plainFields(slices.Clip(in), 0, got); clipped > count || !slices.Equal(got, want) {
			t.Fatalf("%q without spare capacity: got %v, want a prefix of %v", in, got, want)
		}
		for _, field := range got[:count] {
			if general, err := parseField(in[:field.Value.End], int(field.Name.Start)); general != field || err != nil {
				t.Fatalf("%q: got %v, and from parseField %v, %v", in, field, general, err)
			}
		}
		found += count
	}
	if found < 20000 {
		t.Errorf("only %d lines were plain", found)
	}
}
