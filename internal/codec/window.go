package codec

import (
	"bufio"
	"fmt"
	"io"
	"math/bits"

	"github.com/klauspost/compress/zstd"
)

// A brotli or zstd stream names the window that its decoder allocates. Its first bytes
// of output cannot refer back further than their own number, so under a limit on the
// output a smaller window decodes the same. This file writes that window into the input.

const (
	maxZstdWindow     = 8 << 20 // RFC 9659
	maxZstdDescriptor = 13 << 3 // stands for maxZstdWindow
	maxZstdBlock      = 128 << 10

	// The window sizes that brotli writes in four bits (RFC 7932 9.1). Others are smaller.
	minBrotliBits, maxBrotliBits = 18, 24
)

// brotliBitsFor returns the smallest window that decodes limit bytes, as a power of two.
func brotliBitsFor(limit int) int {
	const reserved = 16 // the part of a window that no distance reaches
	if limit <= 0 || limit > 1<<maxBrotliBits-reserved {
		return maxBrotliBits
	}
	return max(bits.Len(uint(limit+reserved-1)), minBrotliBits)
}

// narrowBrotli edits the first byte in the buffer of input.
func narrowBrotli(input *bufio.Reader, limit int) error {
	header, err := input.Peek(1)
	if err == io.EOF {
		return io.ErrUnexpectedEOF
	}
	if err != nil {
		return err
	}
	const sizeMask = 0b1110
	enough := byte(brotliBitsFor(limit)-minBrotliBits+1) << 1
	if header[0]&1 != 0 && header[0]&sizeMask > enough {
		header[0] = header[0]&^sizeMask | enough
	}
	return nil
}

// zstdWindow returns the size that a window descriptor stands for (RFC 8878 3.1.1.1.2).
func zstdWindow(descriptor byte) uint64 {
	base := uint64(1) << (10 + descriptor>>3)
	return base + base/8*uint64(descriptor&7)
}

// zstdDescriptorFor returns the smallest window that decodes limit bytes, and the rest
// of the block in which they end.
func zstdDescriptorFor(limit int) byte {
	descriptor := byte(maxZstdDescriptor)
	for limit > 0 && zstdWindow(descriptor-1) >= uint64(limit)+maxZstdBlock {
		descriptor--
	}
	return descriptor
}

// zstdFrames passes zstd frames on with their windows narrowed to descriptor.
type zstdFrames struct {
	input      *bufio.Reader
	descriptor byte
	inFrame    bool  // a block follows the current part
	checksum   int64 // how many bytes follow the last block of this frame
	remaining  int64 // of the current part: a header, a block or a skippable frame
}

func (f *zstdFrames) Read(p []byte) (int, error) {
	if f.remaining == 0 {
		measure := f.measureHeader
		if f.inFrame {
			measure = f.measureBlock
		}
		if err := measure(); err != nil {
			return 0, err
		}
	}
	n, err := f.input.Read(p[:min(int64(len(p)), f.remaining)])
	f.remaining -= int64(n)
	return n, err
}

func (f *zstdFrames) measureHeader() error {
	start, err := f.input.Peek(zstd.HeaderMaxSize)
	if len(start) == 0 || (err != nil && err != io.EOF) {
		return err
	}
	var frame zstd.Header
	if err := frame.Decode(start); err != nil {
		return fmt.Errorf("zstd frame header: %w", err) // the decoder takes a bare ErrUnexpectedEOF for the end
	}
	f.remaining = int64(frame.HeaderSize) + int64(frame.SkippableSize)
	f.inFrame = !frame.Skippable
	f.checksum = 0
	if frame.HasCheckSum {
		f.checksum = 4
	}
	const descriptorOffset = 5
	if frame.WindowSize > zstdWindow(f.descriptor) && frame.WindowSize <= maxZstdWindow {
		start[descriptorOffset] = f.descriptor
	}
	return nil
}

// measureBlock follows RFC 8878 3.1.1.2.
func (f *zstdFrames) measureBlock() error {
	const headerSize, runLengthBlock = 3, 1
	start, err := f.input.Peek(headerSize)
	if err != nil {
		return err
	}
	header := int64(start[0]) | int64(start[1])<<8 | int64(start[2])<<16
	size := header >> 3
	if header>>1&3 == runLengthBlock {
		size = 1
	}
	f.remaining = headerSize + size
	f.inFrame = header&1 == 0
	if !f.inFrame {
		f.remaining += f.checksum
	}
	return nil
}

// WindowTooLarge reports whether encoded begins with a zstd frame that needs a larger
// window than the content coding allows (RFC 9659).
func (c Coding) WindowTooLarge(encoded io.Reader) bool {
	if c != Zstd {
		return false
	}
	var start [zstd.HeaderMaxSize]byte
	var frame zstd.Header
	n, _ := io.ReadFull(encoded, start[:]) // too little fails to decode
	if frame.Decode(start[:n]) != nil {
		return false
	}
	return frame.WindowSize > maxZstdWindow || (frame.SingleSegment && frame.FrameContentSize > maxZstdWindow)
}
