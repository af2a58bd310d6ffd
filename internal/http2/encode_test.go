package http2

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"golang.org/x/net/http2/hpack"

	"github.com/tinehttp/tine/internal/fields"
)

// A writer has its frames decoded by x/net.
type writer struct {
	Encoder
	t     *testing.T
	other *hpack.Decoder
}

func newWriter(t *testing.T) *writer {
	w := &writer{t: t, other: hpack.NewDecoder(maxTableSize, nil)}
	w.Init()
	return w
}

func (w *writer) read(wire []byte) []hpack.HeaderField {
	w.t.Helper()
	var block []byte
	for len(wire) > 0 {
		size := FrameSize(wire)
		block, wire = append(block, wire[FrameHeaderSize:size]...), wire[size:]
	}
	list, err := w.other.DecodeFull(block)
	if err != nil {
		w.t.Fatalf("%x: %v", block, err)
	}
	return list
}

func responseOf(pairs ...string) *fields.Response {
	r := new(fields.Response)
	for i := 0; i < len(pairs); i += 2 {
		r.Add(pairs[i], pairs[i+1])
	}
	r.MarkEdited()
	return r
}

func TestAnotherDecoderFollowsTheEncoder(t *testing.T) {
	for seed := range uint64(12) {
		random := rand.New(rand.NewPCG(seed, 2))
		stock, w := randomStock(random), newWriter(t)
		for range 200 {
			if random.IntN(60) == 0 {
				size := random.Uint32N(2 * maxTableSize)
				w.SetTableSize(size)
				w.other.SetAllowedMaxDynamicTableSize(size)
			}
			r := responseOf()
			r.Status = []int{200, 404, 418}[random.IntN(3)]
			if random.IntN(2) == 0 {
				r = &fields.Response{Status: r.Status} // its text is its lines
			}
			list := randomFields(random, stock)
			framing := &fields.Framing{Date: fmt.Appendf(nil, "Mon, 02 Jan 2006 15:04:0%d GMT", random.IntN(40)/38), Length: random.Int64N(1200)}
			list = append(list, hpack.HeaderField{Name: "content-type", Value: "a/b"})
			for _, f := range list {
				r.Add([]string{f.Name, strings.ToUpper(f.Name)}[random.IntN(2)], f.Value)
			}
			got := linesOf(w.read(w.AppendResponse(nil, 1, r, framing, true)))
			want := fmt.Sprintf(":status: %d\r\n%sdate: %s\r\ncontent-length: %d\r\n\r\n",
				r.Status, strings.TrimSuffix(linesOf(list), "\r\n"), framing.Date, framing.Length)
			if got != want {
				t.Fatalf("seed %d: got %q, want %q", seed, got, want)
			}
		}
	}
}

func TestFieldsOnTheWire(t *testing.T) {
	r := responseOf("Connection", "x", "Keep-Alive", "x", "TE", "x", "X-Split", " a\r\nb\t", "X-Same-Size", "a\nb", "Content-Length", "9", "Set-Cookie", "a=1")
	framing := &fields.Framing{Length: 12345, Date: []byte("today"), Server: "a\nb"}
	const want = ":status: 200\r\nx-split: a  b\r\nx-same-size: a b\r\nset-cookie: a=1\r\nserver: a b\r\ndate: today\r\n" +
		"content-type: text/plain; charset=utf-8\r\ncontent-length: 12345\r\n\r\n"
	w := newWriter(t)
	for range 3 { // fields enter the table the second time
		list := w.read(w.AppendResponse(nil, 1, r, framing, false))
		if got := linesOf(list); got != want || !list[3].Sensitive {
			t.Fatalf("got %q; the cookie is marked as secret: %v", got, list[3].Sensitive)
		}
	}
}

func TestRepeatedFieldsTakeAByteEachBesideOnesThatChange(t *testing.T) {
	var constant []string
	for i := range 40 {
		constant = append(constant, fmt.Sprint("X-Constant-", i), "the same value")
	}
	w, r := newWriter(t), responseOf(constant...)
	id := r.Add("Etag", "00000")
	wire, number := make([]byte, 0, 4096), []byte("00000")
	respond := func() {
		number[rand.N(len(number))] = byte('!' + rand.N(90))
		r.Overwrite(id, string(number))
		wire = w.AppendResponse(wire[:0], 1, r, &fields.Framing{Length: 0}, true)
	}
	for range 50 {
		respond()
	}
	if most := FrameHeaderSize + 1 + 40 + 8 + 4; len(wire) > most {
		t.Errorf("the head takes %d bytes, want %d at most", len(wire), most)
	}
	if n := testing.AllocsPerRun(100, respond); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

func TestSmallestTableSizeIsAnnounced(t *testing.T) {
	w := newWriter(t)
	w.SetTableSize(0)
	w.SetTableSize(1 << 20)
	if wire := w.AppendTrailer(nil, 1, responseOf().Header()); !bytes.Equal(wire, AppendData(nil, 1, nil, true)) {
		t.Errorf("a trailer with no fields is %x", wire)
	}
	wire := w.AppendResponse(nil, 1, responseOf(), &fields.Framing{Length: fields.UntilClose}, true)
	if block := wire[FrameHeaderSize:]; !bytes.HasPrefix(block, []byte("\x20\x3f\xe1\x1f\x88")) {
		t.Errorf("the block is %x", block)
	}
}
