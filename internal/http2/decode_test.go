package http2

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"golang.org/x/net/http2/hpack"

	"github.com/tinehttp/tine/internal/fields"
	"github.com/tinehttp/tine/internal/race"
)

// A reader decodes blocks as trailers, which keep their fields as they came.
type reader struct {
	Decoder
	builder fields.Builder
	scratch Scratch
	section fields.Section
}

func newReader() *reader {
	r := &reader{builder: fields.Builder{MaxSize: 1 << 30}}
	r.Init()
	return r
}

func (r *reader) decode(block []byte) (valid bool, fault *fields.Error) {
	r.builder.BeginTrailer(&r.section)
	err := r.Decode(block, &r.builder, &r.scratch)
	return err == nil, r.builder.EndTrailer()
}

func linesOf(list []hpack.HeaderField) string {
	var lines strings.Builder
	for _, f := range list {
		lines.WriteString(f.Name + ": " + f.Value + "\r\n")
	}
	return lines.String() + "\r\n"
}

func randomText(random *rand.Rand, size int) string {
	alphabet := []string{"abc012", "^`|~"}[random.IntN(2)] // Huffman coding makes the second longer
	text := make([]byte, size)
	for i := range text {
		text[i] = alphabet[random.IntN(len(alphabet))]
	}
	return string(text)
}

// randomFields draws from a stock, so that fields repeat, and are evicted in between.
func randomFields(random *rand.Rand, stock []hpack.HeaderField) []hpack.HeaderField {
	list := make([]hpack.HeaderField, random.IntN(12))
	for i := range list {
		list[i] = stock[random.IntN(1+random.IntN(len(stock)))]
	}
	return list
}

func randomStock(random *rand.Rand) []hpack.HeaderField {
	stock := make([]hpack.HeaderField, 200)
	longest := []int{3, 40, 600, 4200}[random.IntN(4)]
	for i := range stock {
		name := []string{"vary", "etag", "set-cookie", randomText(random, 1+random.IntN(3))}[random.IntN(4)]
		stock[i] = hpack.HeaderField{Name: name, Value: randomText(random, random.IntN(longest)), Sensitive: i%9 == 0}
	}
	return stock
}

func TestDecoderFollowsAnotherEncoder(t *testing.T) {
	for seed := range uint64(12) {
		random := rand.New(rand.NewPCG(seed, 1))
		stock, r := randomStock(random), newReader()
		var block bytes.Buffer
		encoder := hpack.NewEncoder(&block)
		for range 200 {
			if random.IntN(60) == 0 {
				encoder.SetMaxDynamicTableSize(random.Uint32N(2 * maxTableSize))
			}
			list := randomFields(random, stock)
			block.Reset()
			for _, f := range list {
				_ = encoder.WriteField(f)
			}
			if valid, fault := r.decode(block.Bytes()); !valid || fault != nil || string(r.section.Bytes) != linesOf(list) {
				t.Fatalf("seed %d: got %q (valid: %v, %v), want %q", seed, r.section.Bytes, valid, fault, linesOf(list))
			}
			if cap(r.table.text) > maxTableText {
				t.Fatalf("seed %d: the table takes %d bytes", seed, cap(r.table.text))
			}
		}
	}
}

func TestStaticTableIsThatOfAnotherImplementation(t *testing.T) {
	for index := 1; index < firstDynamicIndex; index++ {
		want, err := hpack.NewDecoder(0, nil).DecodeFull([]byte{indexedField | byte(index)})
		text, e := newReader().lookUp(index)
		if got := string(text[e.start:e.end]) + "\r\n"; err != nil || got != linesOf(want) {
			t.Errorf("entry %d is %q, want %v (%v)", index, got, want, err)
		}
	}
}

func TestInvalidBlocks(t *testing.T) {
	for name, block := range map[string]string{
		"index zero":                 "\x80",
		"index past the table":       "\xbe",
		"name past the table":        "\x7e\x01a",
		"integer that is cut off":    "\xff\x80",
		"integer that never ends":    "\xff\x80\x80\x80\x80\x80\x00",
		"value that is missing":      "\x00\x01a",
		"string that is cut off":     "\x00\x01a\x02b",
		"Huffman padding of zeros":   "\x00\x01a\x81\x00",
		"table over the setting":     "\x3f\xe2\x1f",
		"resize after a field":       "\x90\x20",
		"entry that a resize evicts": "\x20\x40\x01a\x01b\xbe",
	} {
		if valid, _ := newReader().decode([]byte(block)); valid {
			t.Errorf("%s is taken", name)
		}
	}
}

func TestEntryRemembersThatItIsInvalid(t *testing.T) {
	r := newReader()
	for _, block := range []string{"\x40\x01a\x02b\n", "\xbe"} {
		if _, fault := r.decode([]byte(block)); fault != fields.ErrMalformed {
			t.Errorf("%q: got %v", block, fault)
		}
	}
	if _, fault := r.decode([]byte("\x7e\x01b")); fault != nil {
		t.Errorf("its name with a valid value: got %v", fault)
	}
}

func TestDecodingAllocatesNothing(t *testing.T) {
	var wire bytes.Buffer
	encoder := hpack.NewEncoder(&wire)
	blocks := make([][]byte, 2000)
	for i := range blocks {
		_ = encoder.WriteField(hpack.HeaderField{Name: "user-agent", Value: "Mozilla/5.0 (X11; Linux x86_64)"})
		_ = encoder.WriteField(hpack.HeaderField{Name: "x-request-id", Value: fmt.Sprint("request-", 10_000+i)})
		blocks[i] = bytes.Clone(wire.Next(wire.Len()))
	}
	r := newReader()
	decodeHalf := func() {
		for _, block := range blocks[:1000] {
			_, _ = r.decode(block)
		}
		blocks = blocks[1000:]
	}
	if n := testing.AllocsPerRun(1, decodeHalf); n != 0 && !race.Enabled {
		t.Errorf("%v allocations", n)
	}
}

// Whatever we accept, x/net accepts with the same fields. It also takes some forms that
// RFC 7541 lets a decoder refuse.
func FuzzDecode(f *testing.F) {
	f.Add([]byte("\x40\x01a\x01b\xbe\x7e\x82\x1c\x7f"), []byte("\x3f\x09\xbe\x90\x10\x01x\x00"))
	f.Add([]byte("\x82\x86\x84\x41\x8c\xf1\xe3\xc2\xe5\xf2\x3a\x6b\xa0\xab\x90\xf4\xff"), []byte("\x0f\x2f\x01a"))
	f.Fuzz(func(t *testing.T, first, second []byte) {
		r, other := newReader(), hpack.NewDecoder(maxTableSize, nil)
		for _, block := range [][]byte{first, second} {
			valid, fault := r.decode(block)
			if !valid || resizesTwice(block) {
				return
			}
			want, err := other.DecodeFull(slices.Clone(block))
			if err != nil || (fault == nil && string(r.section.Bytes) != linesOf(want)) {
				t.Fatalf("%x: got %q, want %v (%v)", block, r.section.Bytes, want, err)
			}
		}
	})
}

// resizesTwice finds what RFC 7541 4.2 asks for, and x/net refuses while its table has entries.
func resizesTwice(block []byte) bool {
	for range 2 {
		if len(block) == 0 || block[0]&0xe0 != sizeUpdate {
			return false
		}
		_, block = readInteger(block, 5)
	}
	return true
}

// Short values of the table are copied in another way than long ones and literals.
func TestIndexedPseudoFieldsOfEverySize(t *testing.T) {
	r := newReader()
	r.builder.Major = 2
	var block bytes.Buffer
	encoder := hpack.NewEncoder(&block)
	for size := range 3 * fields.ShortText {
		host, path := strings.Repeat("h", size+1), "/"+strings.Repeat("p", size)
		want := "GET " + host + " " + path + " HTTP/2.0\r\nhost: " + host + "\r\n\r\n"
		var head fields.Head
		for round := range 3 { // literals, then indexes into a head that is new, then into one that is not
			if round == 1 {
				head = fields.Head{}
			}
			block.Reset()
			for _, f := range [][2]string{{":method", "GET"}, {":authority", host}, {":scheme", "https"}, {":path", path}} {
				_ = encoder.WriteField(hpack.HeaderField{Name: f[0], Value: f[1]})
			}
			r.builder.BeginHead(&head)
			err := r.Decode(block.Bytes(), &r.builder, &r.scratch)
			fault := r.builder.EndHead(false)
			if err != nil || fault != nil || string(head.Bytes) != want || string(head.Target.Of(head.Bytes)) != path {
				t.Fatalf("round %d: got %q (%v, %v), want %q", round, head.Bytes, err, fault, want)
			}
		}
		r.builder.BeginHead(&head)
		err := r.Decode(append(block.Bytes(), block.Bytes()[3]), &r.builder, &r.scratch)
		if fault := r.builder.EndHead(false); err != nil || fault != fields.ErrMalformed {
			t.Fatalf("a second :path gives %v and %v, want it malformed", err, fault)
		}
	}
}
