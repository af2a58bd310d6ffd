package codec

import (
	"bytes"
	"errors"
	"io"
	"math"
	"testing"
	"testing/iotest"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/zstd"
)

func encode(t *testing.T, c Coding, content []byte) []byte {
	t.Helper()
	var encoded bytes.Buffer
	var w io.WriteCloser
	var err error
	switch c {
	case Brotli:
		w = brotli.NewWriter(&encoded)
	case Zstd:
		w, err = zstd.NewWriter(&encoded)
	default:
		w, err = c.NewWriter(&encoded, 99)
	}
	if err != nil {
		t.Fatal(err)
	}
	if _, err := w.Write(content); err != nil || w.Close() != nil {
		t.Fatalf("encode %s: %v", c, err)
	}
	return encoded.Bytes()
}

func TestDecode(t *testing.T) {
	content := bytes.Repeat([]byte("content "), 1<<15)
	for _, c := range []Coding{Gzip, Deflate, Brotli, Zstd} {
		encoded := encode(t, c, content)
		for _, limit := range []int{len(content), math.MaxInt} {
			if got, err := c.Decode(encoded, limit); err != nil || !bytes.Equal(got, content) {
				t.Errorf("%s within %d: %d bytes, %v", c, limit, len(got), err)
			}
		}
		if got, err := c.Decode(encoded, len(content)-1); got != nil || !errors.Is(err, ErrTooLarge) {
			t.Errorf("%s over its limit: %d bytes, %v", c, len(got), err)
		}
		if got, err := c.Decode(encoded[:len(encoded)-3], len(content)); got != nil || err == nil {
			t.Errorf("%s cut short: %d bytes, %v", c, len(got), err)
		}
		if got, err := c.Decode(append(encoded, "more"...), len(content)); got != nil || err == nil {
			t.Errorf("%s with more after its end: %d bytes, %v", c, len(got), err)
		}
	}
	if _, err := Coding("compress").Decode(nil, 1); !errors.Is(err, ErrUnsupported) {
		t.Errorf("unknown coding: %v", err)
	}
}

func TestDeflateWithAndWithoutItsWrapper(t *testing.T) {
	wrapped := encode(t, Deflate, []byte("content"))
	bare := wrapped[2 : len(wrapped)-4]
	for _, encoded := range [][]byte{wrapped, bare, bare, wrapped} {
		if got, err := Deflate.Decode(encoded, 100); err != nil || string(got) != "content" {
			t.Errorf("%x: %q, %v", encoded, got, err)
		}
	}
}

func TestNoCutPassesForAnEnd(t *testing.T) {
	for _, c := range All {
		encoded := encode(t, c, []byte("content"))
		for cut := 1; cut < len(encoded); cut++ {
			if got, err := c.Decode(encoded[:cut], 100); err == nil {
				t.Errorf("%s cut at %d: %q", c, cut, got)
			}
		}
		r, err := c.NewReader(io.MultiReader(bytes.NewReader(encoded), iotest.ErrReader(io.ErrUnexpectedEOF)), 0)
		if err == nil {
			_, err = io.ReadAll(r)
		}
		if !errors.Is(err, io.ErrUnexpectedEOF) {
			t.Errorf("%s from a source that fails after the encoding: %v", c, err)
		}
	}
}

func TestRecycledStateDoesNotCarryOver(t *testing.T) {
	for _, c := range All {
		for level := -3; level <= 23; level += 3 {
			var e Encoder
			var abandoned, encoded bytes.Buffer
			content := bytes.Repeat([]byte{byte(level)}, 100*(level+3))
			_, err := io.WriteString(&e, "closed")
			if err == nil || e.Start(c, &abandoned, level) != nil {
				t.Fatalf("%s at %d: a closed encoder took a write, or did not start", c, level)
			}
			_, err = io.WriteString(&e, "secret")
			e.Abandon()
			err = errors.Join(err, e.Start(c, &encoded, level))
			_, writeErr := e.Write(content)
			err = errors.Join(err, writeErr, e.Close(), e.Close())
			if err != nil {
				t.Fatalf("%s at %d: %v", c, level, err)
			}
			if _, err := c.Decode(encoded.Bytes()[:encoded.Len()-1], 1<<20); err == nil {
				t.Errorf("%s at %d: cut short, yet no error", c, level)
			}
			if got, err := c.Decode(encoded.Bytes(), 1<<20); err != nil || !bytes.Equal(got, content) {
				t.Errorf("%s at %d: %d bytes, %v", c, level, len(got), err)
			}
		}
	}
}
