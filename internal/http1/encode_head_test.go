package http1

import (
	"testing"

	"github.com/tinehttp/tine/internal/fields"
)

func TestTheUsualHeadIsWrittenAsAnyOther(t *testing.T) {
	const start = "earlier HTTP/1.1 200 OK\r\n"
	var r fields.Response
	r.SetContentType("text/html")
	f := fields.Framing{Date: []byte("Sun, 06 Nov 1994 08:49:37 GMT")}
	if !r.AddsOnlyDate(&f) {
		t.Fatal("the head is not the usual one")
	}
	for power := int64(1); power <= 1e10; power *= 10 {
		for _, f.Length = range []int64{power - 1, power, power + 23} {
			want := string(appendFields([]byte(start), &r, &f))
			for spare := range len(want) + 16 {
				dst := append(make([]byte, 0, spare), "earlier "...)
				if got := string(AppendResponseHead(dst, &r, &f)); got != want {
					t.Fatalf("got %q, want %q", got, want)
				}
			}
		}
	}
}
