package codec

import (
	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/zstd"
)

// The sizes of encoders, in KiB, by the library's level. Each is the live heap of one
// that has encoded 1.5 MB of JSON.
var (
	brotliEncoderKiB = [brotli.BestCompression + 1]int{850, 1900, 1200, 1200, 4000, 4550, 5550, 11750, 19950, 38050, 7500, 7500}
	zstdEncoderKiB   = [...]int{
		zstd.SpeedFastest: 1200, zstd.SpeedDefault: 2500, zstd.SpeedBetterCompression: 5250, zstd.SpeedBestCompression: 36000,
	}
)

const flateEncoderKiB = 1200 // 800 to 1,400 at the levels that compress

// EncoderSize returns roughly how many bytes an Encoder holds between Start and Close,
// at a level as Start takes it. It is zero for an unknown coding.
func (c Coding) EncoderSize(level int) int {
	switch c {
	case Gzip, Deflate:
		return flateEncoderKiB << 10
	case Brotli:
		return brotliEncoderKiB[c.libraryLevel(level)] << 10
	case Zstd:
		return zstdEncoderKiB[c.libraryLevel(level)] << 10
	}
	return 0
}

// DecoderSize returns roughly the most bytes that any input can make a decoder hold,
// under a limit as NewReader and Decode take it. The decoded bytes come on top. It is
// zero for an unknown coding.
func (c Coding) DecoderSize(limit int) int {
	switch c {
	case Gzip, Deflate:
		return 48 << 10
	case Brotli:
		const codeTables = 3 << 20 // 256 for each of three alphabets
		return 1<<brotliBitsFor(limit) + codeTables
	case Zstd:
		const blockBuffers = 1 << 20
		return int(zstdWindow(zstdDescriptorFor(limit))) + blockBuffers
	}
	return 0
}
