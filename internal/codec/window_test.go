package codec

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"

	"github.com/andybalholm/brotli"
)

// zstdFrame holds one byte, and asks for a window of 1<<bits bytes.
func zstdFrame(bits byte) []byte {
	return []byte{0x28, 0xb5, 0x2f, 0xfd, 0, (bits - 10) << 3, 9, 0, 0, 'x'}
}

// liveHeap empties the pools, which takes two collections.
func liveHeap() int {
	runtime.GC()
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

func sampleJSON(size int) (text []byte) {
	random := rand.New(rand.NewPCG(1, 2))
	for len(text) < size {
		text = fmt.Appendf(text, `{"id":%d,"n":"%x"},`, random.IntN(1000), random.IntN(1<<20))
	}
	return text[:size]
}

func TestZstdWindowAboveEightMiBIsRefused(t *testing.T) {
	for _, limit := range []int{10, 1 << 30, math.MaxInt} {
		if got, err := Zstd.Decode(zstdFrame(23), limit); err != nil || string(got) != "x" {
			t.Errorf("8 MiB within %d: %q, %v", limit, got, err)
		}
		if _, err := Zstd.Decode(slices.Concat(zstdFrame(10), zstdFrame(24)), limit); !errors.Is(err, ErrTooLarge) {
			t.Errorf("16 MiB within %d: error %v, want %v", limit, err, ErrTooLarge)
		}
	}
}

func TestWindowFollowsTheLimit(t *testing.T) {
	const limit = 1000
	var wideBrotli bytes.Buffer
	w := brotli.NewWriterOptions(&wideBrotli, brotli.WriterOptions{Quality: 2, LGWin: maxBrotliBits})
	if _, err := w.Write(make([]byte, 8<<20)); err != nil || w.Close() != nil {
		t.Fatal(err)
	}
	skippable := []byte{0x50, 0x2a, 0x4d, 0x18, 1, 0, 0, 0, 'y'}
	for c, encoded := range map[Coding][]byte{
		Gzip:   encode(t, Gzip, make([]byte, limit)),
		Brotli: wideBrotli.Bytes(),
		Zstd:   slices.Concat(zstdFrame(10), skippable, zstdFrame(23), encode(t, Zstd, make([]byte, 1<<20))),
	} {
		before := liveHeap()
		r, err := c.NewReader(bytes.NewReader(encoded), limit)
		if err != nil {
			t.Fatal(err)
		}
		if _, err := io.CopyN(io.Discard, r, limit); err != nil {
			t.Fatalf("%s: %v", c, err)
		}
		if held := liveHeap() - before; held > min(c.DecoderSize(limit), 1<<20) {
			t.Errorf("%s holds %d bytes to decode %d", c, held, limit)
		}
		r.Close()
	}
}

func TestNarrowedWindowDecodesTheSame(t *testing.T) {
	for _, size := range []int{1<<18 - 17, 1 << 18, 400_000} {
		// The end repeats the start, so the encoding refers back as far as it can.
		content := sampleJSON(size)
		copy(content[size-500:], content)
		for _, c := range []Coding{Brotli, Zstd} {
			encoded := encode(t, c, content)
			original := slices.Clone(encoded)
			if got, err := c.Decode(encoded, size); err != nil || !bytes.Equal(got, content) {
				t.Errorf("%s of %d bytes: %d bytes, %v", c, size, len(got), err)
			}
			if _, err := c.Decode(encoded, size/2); !errors.Is(err, ErrTooLarge) {
				t.Errorf("%s of %d bytes over its limit: %v", c, size, err)
			}
			if !bytes.Equal(encoded, original) {
				t.Errorf("%s: the caller's bytes were changed", c)
			}
		}
	}
}

func TestEncoderSizeIsNearTheTruth(t *testing.T) {
	const defaultLevel = 99
	content := sampleJSON(1500 << 10)
	for _, c := range All {
		before := liveHeap()
		var e Encoder
		if err := e.Start(c, io.Discard, defaultLevel); err != nil {
			t.Fatal(err)
		}
		if _, err := e.Write(content); err != nil || e.Flush() != nil {
			t.Fatal(err)
		}
		if held, stated := liveHeap()-before, c.EncoderSize(defaultLevel); held > stated*5/4 || held < stated/2 {
			t.Errorf("%s holds %d bytes, and is said to hold %d", c, held, stated)
		}
		e.Abandon()
	}
	runtime.KeepAlive(content)
}
