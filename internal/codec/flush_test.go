package codec

import (
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"testing"

	"github.com/andybalholm/brotli"
)

// mixedPiece returns text, noise, a run of one byte, or a copy of what came before.
func mixedPiece(random *rand.Rand, before []byte) []byte {
	piece := make([]byte, random.IntN(1<<random.IntN(19)))
	switch random.IntN(4) {
	case 0:
		for n := 0; n < len(piece); {
			n += copy(piece[n:], fmt.Sprintf(`{"id":%d,"text":"The quick information"},`, random.IntN(1000)))
		}
	case 1:
		for i := range piece {
			piece[i] = byte(random.Uint32())
		}
	case 2:
		copy(piece, before[random.IntN(len(before)+1):])
	}
	return piece
}

// The decoder is of another library than the encoder. The streams outgrow the window, and
// each takes over the encoder of one that was closed or abandoned.
func TestBrotliIsDecodableAtEachFlush(t *testing.T) {
	for level := range maxFastBrotli + 1 {
		random := rand.New(rand.NewPCG(1, uint64(level)))
		for round := range 3 {
			var plain []byte
			var encoded bytes.Buffer
			var e Encoder
			if err := e.Start(Brotli, &encoded, level); err != nil {
				t.Fatal(err)
			}
			check := func(step string, err error) error {
				decoded, readErr := io.ReadAll(brotli.NewReader(bytes.NewReader(encoded.Bytes())))
				if err != nil || !bytes.Equal(decoded, plain) {
					t.Fatalf("level %d, round %d, %s: %d of %d bytes: %v, %v", level, round, step, len(decoded), len(plain), err, readErr)
				}
				return readErr
			}
			for range random.IntN(30) {
				piece := mixedPiece(random, plain)
				plain = append(plain, piece...)
				if _, err := e.Write(piece); err != nil {
					t.Fatal(err)
				}
				clear(piece) // the encoder must not have kept it
				if random.IntN(2) == 0 {
					_ = check("flush", e.Flush()) // the stream has no end yet
				}
			}
			if round%3 == 1 {
				e.Abandon()
			} else if err := check("close", e.Close()); err != nil {
				t.Fatalf("level %d, round %d: %v", level, round, err)
			}
		}
	}
}
