package codec

import (
	"bytes"
	"errors"
	"io"
	"math"
	"testing"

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
	}
	if _, err := Coding("compress").Decode(nil, 1); !errors.Is(err, ErrUnsupported) {
		t.Errorf("unknown coding: %v", err)
	}
}

func TestZstdWindowIsLimited(t *testing.T) {
	// A frame that asks for a window of 256 MiB and holds one byte.
	frame := []byte{0x28, 0xb5, 0x2f, 0xfd, 0, 18 << 3, 9, 0, 0, 'x'}
	if _, err := Zstd.Decode(frame, 1<<20); !errors.Is(err, ErrTooLarge) {
		t.Errorf("error %v, want %v", err, ErrTooLarge)
	}
}
